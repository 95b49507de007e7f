// Gets the basket's choices to the record: at once under `site serve`, and else by a file or a comment.
(() => {
  const { basket, workspace, element } = qverdict;
  const dialog = document.getElementById("qv-basket");
  const opener = document.getElementById("qv-open-basket");
  const field = (name) => dialog.querySelector(`[name=${name}]`);
  const part = (name) => dialog.querySelector(`[data-part=${name}]`);
  const counted = (number) => `${number} choice${number === 1 ? "" : "s"}`;
  const reviewOf = (reviewer, entries) => ({ format: 1, reviewer, choices: entries.map((entry) => entry.choice) });
  const RETRY_AFTER = 3000;
  let retry = 0;
  let isSending = false;
  let obstacle = "";

  const { reviewer } = basket;
  // On a shared computer, a choice stays with the name that it was first saved under.
  const isOfAnother = (entry) => entry.reviewer && entry.reviewer !== field("reviewer").value.trim();
  const forFile = () => basket.outgoing().filter((entry) => field("others").checked || !isOfAnother(entry));
  const forComment = () =>
    basket.outgoing().filter((entry) => !entry.choice.retracted && (entry.pull ?? "") === dialog.dataset.pull);

  function standing() {
    const [unrecorded, waiting] = [basket.outgoing().length, basket.waiting().length];
    if (workspace.isServed) {
      if (unrecorded) return `${counted(unrecorded)} not saved yet. ${obstacle}`;
      return "Each choice is saved in the workspace as you make it, and none is waiting.";
    }
    if (!unrecorded) return "No choice is waiting. Those that this page shows are recorded.";
    const handed = `${counted(unrecorded - waiting)} saved or copied before, and included again: none counts twice.`;
    return `${waiting ? `${counted(waiting)} only in this browser so far.` : ""} ${waiting < unrecorded ? handed : ""}`;
  }

  function refresh() {
    const [unrecorded, problems] = [basket.outgoing(), basket.problems()];
    const served = unrecorded.length ? (obstacle ? `Not saved (${unrecorded.length})` : "Saving…") : "Saved";
    const name = !unrecorded.length && reviewer() ? ` as ${reviewer()}` : "";
    opener.textContent = workspace.isServed ? served + name : `Basket (${basket.waiting().length})`;
    if (problems.length) opener.textContent = "Some were not saved";
    opener.classList.toggle("qv-primary", workspace.isServed ? !!obstacle : basket.waiting().length > 0);
    opener.classList.toggle("qv-bad", problems.length > 0);
    document.getElementById("qv-undo").disabled = !basket.lastStep().length;
    if (!dialog.open) return;

    part("standing").textContent = standing();
    part("problems").replaceChildren(...problems.map((text) => element("p", { className: "qv-warning" }, text)));
    const others = unrecorded.filter(isOfAnother);
    part("others").hidden = !others.length;
    part("others").querySelector("span").textContent =
      `Include ${counted(others.length)} saved as ${[...new Set(others.map((entry) => entry.reviewer))].join(", ")}`;
    field("save").disabled = !forFile().length;
    part("file").hidden = field("save").hidden = workspace.isServed && !unrecorded.length;
    part("comment").hidden = !forComment().length || !dialog.dataset.offersComment;
    part("undone").hidden = !unrecorded.some((entry) => entry.choice.retracted && !entry.reviewer);
    field("comment").value = qverdict.commentOf(forComment().map((entry) => entry.choice));
    field("empty").hidden = !unrecorded.length;
  }

  function open() {
    field("reviewer").value = reviewer();
    field("others").checked = false;
    part("said").textContent = "";
    dialog.showModal();
    refresh();
  }

  async function ask(path, options) {
    const reply = await fetch(`../api/${path}`, options).catch(() => {
      throw new Error("The server does not answer. Run qverdict site serve again, and these are saved.");
    });
    const body = await reply.json();
    if (!reply.ok) throw new Error(body.error);
    return body;
  }

  // The token is asked for each time, since the server may have been started again.
  async function session() {
    const found = await ask("session");
    if (found.workspace !== workspace.id) throw new Error("This address now serves another workspace.");
    basket.setUsualReviewer(found.reviewer ?? "");
    return found;
  }

  async function sendSome() {
    const { token } = await session();
    const [first] = basket.outgoing();
    if (!first) return;
    const name = first.reviewer ?? reviewer();
    if (!name) {
      if (!obstacle && !dialog.open) open();
      throw new Error("Give your name.");
    }
    const own = basket.outgoing().filter((entry) => (entry.reviewer ?? reviewer()) === name);
    const sent = structuredClone(own.slice(0, 200));
    basket.markLeft(sent, name);
    const headers = { "Content-Type": "application/json", "X-Qverdict-Token": token };
    const { problems } = await ask("choices", { method: "POST", headers, body: JSON.stringify(reviewOf(name, sent)) });
    basket.markRecorded(sent, problems);
    if (Object.keys(problems).length) qverdict.say(`Not saved: ${Object.values(problems)[0]}`);
  }

  async function send() {
    if (isSending) return;
    isSending = true;
    clearTimeout(retry);
    try {
      do await sendSome();
      while (basket.outgoing().length);
      if (obstacle) qverdict.say("");
      obstacle = "";
    } catch (error) {
      obstacle = error.message;
      qverdict.say(obstacle);
      retry = setTimeout(send, RETRY_AFTER);
    }
    isSending = false;
    refresh();
  }

  function saveFile() {
    const [name, entries] = [field("reviewer").value.trim(), forFile()];
    const stamp = new Date().toISOString().slice(0, 19).replace(/[-:]/g, "");
    const download = `qverdict-review-${name.replace(/[^\p{L}\p{N}]+/gu, "-").slice(0, 40)}-${stamp}.json`;
    const file = new Blob([JSON.stringify(reviewOf(name, entries), null, 1)], { type: "application/json" });
    element("a", { href: URL.createObjectURL(file), download }).click();
    basket.markLeft(entries, name);
    part("said").replaceChildren("To record it: ", element("code", {}, `qverdict import verdicts ${download}`));
  }

  field("reviewer").addEventListener("input", refresh);
  field("reviewer").form.addEventListener("submit", (event) => {
    event.preventDefault();
    const name = field("reviewer").value.trim();
    if (name !== reviewer()) basket.setReviewer(name);
    if (workspace.isServed && event.submitter !== field("save")) dialog.close();
    else if (forFile().length) saveFile();
  });
  field("use").hidden = !workspace.isServed;
  field("copy").addEventListener("click", async () => {
    field("comment").select();
    const isCopied = await navigator.clipboard?.writeText(field("comment").value).then(
      () => true,
      () => false,
    );
    basket.markLeft(forComment());
    part("said").textContent = isCopied ? "Copied." : "Selected. Copy it with your keyboard.";
  });
  field("comment").addEventListener("copy", () => basket.markLeft(forComment()));
  field("empty").addEventListener("click", () => {
    if (!confirm("Discard the choices in this browser? What is recorded stays.")) return;
    basket.empty();
    dialog.close();
  });
  dialog.addEventListener("close", basket.forgetProblems);
  opener.addEventListener("click", open);
  addEventListener("beforeunload", (event) => {
    const isAtRisk = workspace.isServed ? basket.outgoing().length : !basket.isLasting() && basket.waiting().length;
    if (isAtRisk) event.preventDefault();
  });
  basket.onChange(() => {
    refresh();
    if (workspace.isServed && basket.outgoing().length) send();
  });
  if (workspace.isServed) send();
  refresh();
})();
