// Agree and Disagree on each evaluation, by mouse or keyboard.
(() => {
  const { basket, say } = qverdict;
  const part = (name) => document.getElementById(`qv-${name}`);
  const { run, pull, noteLimit, evaluations } = JSON.parse(part("review").textContent);
  const cards = [...part("targets").querySelectorAll("[data-answered]")];
  const [dock, objection] = ["dock", "objection"].map(part);
  const drafts = qverdict.stored("sessionStorage", `qverdict notes ${qverdict.workspace.id} ${run}`, {});
  const byName = new Map(evaluations.map((evaluation) => [evaluation.name, evaluation]));
  const factsOf = (card) => byName.get(card.dataset.target);
  const aboutOf = (card) => `${run} ${card.dataset.target} ${factsOf(card).seen}`;
  const AGAINST_THE_STATUS = ["diagnosis", "insufficient-evidence"];
  const SCROLL_THAT_LEAVES_A_CARD = 100;
  let retracted = new Set();
  let current = null;
  let topOfCurrent = 0;

  const recordedOn = (card) =>
    factsOf(card).verdicts.filter((v) => v.standing === "current" && !retracted.has(v.choice));
  const isReviewed = (card) => basket.newer(aboutOf(card)) || recordedOn(card).length;

  function ownOn(card) {
    const isOwn = ({ choice, reviewer }) => reviewer === basket.reviewer() || choice === basket.last(aboutOf(card))?.id;
    return basket.newer(aboutOf(card)) ?? recordedOn(card).find(isOwn);
  }

  function refresh() {
    retracted = basket.retractedIds();
    for (const card of cards) {
      const own = ownOn(card);
      const shown = `${own?.agree} ${own?.status} ${own?.category} ${own?.id ?? own?.choice}`;
      if (card.dataset.shown === shown) continue;
      card.dataset.shown = shown;
      const button = (name) => card.querySelector(`[data-choice=${name}]`);
      button("agree").hidden = !factsOf(card).status;
      button("agree").ariaPressed = own?.agree === true;
      button("disagree").ariaPressed = own?.agree === false;
      card.querySelector(".qv-choices span").textContent = own?.status || own?.category || "";
      button("retract").hidden = !own || (own.id ?? own.choice) !== basket.last(aboutOf(card))?.id;
    }
    const done = cards.filter(isReviewed).length;
    Object.assign(dock.querySelector("progress"), { max: cards.length, value: done });
    part("progress").textContent = `${done} of ${cards.length} reviewed`;
  }

  // The keys act on the marked card only while it is where it was when it was marked.
  function select(card, { scroll = false } = {}) {
    current?.classList.remove("qv-current");
    current = card;
    if (!card) return;
    card.classList.add("qv-current");
    if (scroll) {
      card.focus({ preventScroll: true });
      card.scrollIntoView({ block: "start" });
    }
    topOfCurrent = card.getBoundingClientRect().top;
  }

  function heightInView(card) {
    const { top, bottom } = card.getBoundingClientRect();
    return Math.min(bottom, dock.getBoundingClientRect().top) - Math.max(top, 0);
  }

  function leaveIfScrolled() {
    if (!current || !objection.hidden) return;
    const hasMoved = Math.abs(current.getBoundingClientRect().top - topOfCurrent) > SCROLL_THAT_LEAVES_A_CARD;
    if (!hasMoved) return;
    if (current.contains(document.activeElement)) document.activeElement.blur();
    select(null);
  }

  const onCurrent = (act) => () => {
    leaveIfScrolled();
    say("");
    if (current && heightInView(current) >= Math.min(current.offsetHeight, innerHeight) / 2) return act();
    const [mostInView] = cards
      .filter((card) => heightInView(card) > 0)
      .sort((a, b) => heightInView(b) - heightInView(a));
    select(current ?? mostInView ?? cards.find((card) => !isReviewed(card)) ?? cards[0], { scroll: true });
    return say(`The keys now act on ${current.dataset.target}.`);
  };

  function choose(card, said) {
    const { name, seen, verdicts } = factsOf(card);
    const choice = { kind: "verdict", run, name, seen, ...said };
    basket.add([{ about: aboutOf(card), pull, after: verdicts[0]?.at, choice }]);
    say(`${said.agree ? "Agreed" : "Disagreed"} with ${name}.`);
  }

  function goOn() {
    const at = cards.indexOf(current);
    const [later, earlier] = [cards.slice(at + 1), cards.slice(0, at)];
    const next = [...later, ...earlier].find((card) => !isReviewed(card)) ?? later.find((card) => !ownOn(card));
    select(next ?? current, { scroll: true });
  }

  function agreeByKey() {
    const name = current.dataset.target;
    if (!factsOf(current).status) return say(`${name} has no status to agree with.`);
    const standing = basket.newer(aboutOf(current)) ? [basket.newer(aboutOf(current))] : recordedOn(current);
    if (standing.some((verdict) => !verdict.agree)) return say(`${name} has a Disagree. To agree, use its button.`);
    if (!ownOn(current)) choose(current, { agree: true });
    return goOn();
  }

  function object(card) {
    if (objection.hidden || !card.contains(objection)) {
      const own = ownOn(card)?.agree === false ? ownOn(card) : {};
      const { category, status, note } = drafts.value[card.dataset.target] ?? own;
      const values = { category: category ?? "diagnosis", status: status ?? "", note: note ?? "" };
      for (const [name, value] of Object.entries(values)) objection.elements[name].value = value;
      card.querySelector("h3").after(objection);
      objection.hidden = false;
    }
    check();
    objection.elements.status.focus();
  }

  const cardOfObjection = () => objection.closest("[data-answered]");

  function check() {
    const { category, status, note } = objection.elements;
    const models = AGAINST_THE_STATUS.includes(category.value) && factsOf(cardOfObjection()).status;
    for (const option of status.options) option.disabled = option.value === models;
    status.setCustomValidity(status.value === models ? "That is the model's own status. Give the right one." : "");
    const over = [...note.value.trim()].length - noteLimit;
    note.setCustomValidity(over > 0 ? `A note may have ${noteLimit} characters. Take out ${over}.` : "");
  }

  function closeObjection() {
    if (objection.hidden) return;
    const card = cardOfObjection();
    objection.hidden = true;
    card.focus({ preventScroll: true });
    select(card);
  }

  function takeBack(choice) {
    if (!choice) return say("There is nothing to undo.");
    const { id, name, agree, category, status, note } = choice;
    // So that a slip of the finger loses no note.
    if (!agree) drafts.change((all) => Object.assign(all, { [name]: { category, status, note } }));
    basket.retract([id]);
    return say(`Took back your ${agree ? "Agree" : "Disagree"} on ${name}.`);
  }

  function undo() {
    const choice = basket.lastStep()[0]?.choice;
    closeObjection();
    takeBack(choice);
    const card = cards.find((card) => card.dataset.target === choice?.name);
    if (card) select(card, { scroll: true });
  }

  const move = (step) => onCurrent(() => select(cards[cards.indexOf(current) + step] ?? current, { scroll: true }));
  const keys = {
    j: move(1),
    k: move(-1),
    a: onCurrent(agreeByKey),
    d: onCurrent(() => object(current)),
    e: onCurrent(() => current.querySelector(".qv-figure")?.click()),
    u: undo,
    b: () => part("open-basket").click(),
  };
  if (cards.length) qverdict.onKeys(keys, { repeating: ["j", "k"], isBusy: () => !objection.hidden });
  part("undo").addEventListener("click", undo);

  part("targets").addEventListener("click", (event) => {
    const choice = event.target.closest("[data-choice]")?.dataset.choice;
    // The second half of a double click may land on a button that the first has brought there.
    if (!choice || event.detail > 1) return;
    const card = event.target.closest("[data-answered]");
    if (choice === "disagree") object(card);
    else objection.hidden = true;
    if (choice === "agree" && !ownOn(card)?.agree) choose(card, { agree: true });
    if (choice === "retract") takeBack(basket.last(aboutOf(card)));
    select(card);
  });

  objection.addEventListener("input", () => {
    const [category, status, note] = ["category", "status", "note"].map((name) => objection.elements[name].value);
    drafts.change((all) => Object.assign(all, { [cardOfObjection().dataset.target]: { category, status, note } }));
    check();
  });
  objection.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing || event.target.matches("button")) return;
    const isSaving = event.ctrlKey || event.metaKey;
    if (!isSaving && event.target.matches("textarea")) return;
    event.preventDefault();
    if (isSaving) objection.requestSubmit();
    else objection.elements.note.focus();
  });
  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape" && !event.isComposing && !document.querySelector("dialog[open]")) closeObjection();
  });
  objection.elements.cancel.addEventListener("click", closeObjection);
  objection.addEventListener("submit", (event) => {
    event.preventDefault();
    const [card, { category, status, note }] = [cardOfObjection(), objection.elements];
    choose(card, {
      agree: false,
      category: category.value,
      status: status.value || null,
      note: note.value.trim() || null,
    });
    drafts.change((all) => delete all[card.dataset.target]);
    closeObjection();
    goOn();
  });

  // The browser scrolls to a link's or a Tab's target only after it has told of it.
  function follow(card) {
    select(card);
    let isFirstFrame = true;
    const settle = () => {
      if (isFirstFrame && card && current === card) topOfCurrent = card.getBoundingClientRect().top;
    };
    addEventListener("scroll", settle, { capture: true, once: true });
    requestAnimationFrame(() => {
      settle();
      isFirstFrame = false;
    });
  }

  const followAddress = () => follow(cards.find((card) => card.matches(":target")));
  document.addEventListener("focusin", ({ target }) => {
    if (!target.closest("dialog, #qv-dock") && target !== current) follow(target.closest("[data-answered]"));
  });
  addEventListener("scroll", () => requestAnimationFrame(leaveIfScrolled), { passive: true });
  // Unlike hashchange, this comes for a second click on the same link too.
  addEventListener("popstate", () => setTimeout(followAddress));
  // After a reload, the address may name a card that the reviewer has long left.
  if (performance.getEntriesByType("navigation")[0]?.type === "navigate") addEventListener("load", followAddress);

  for (const card of cards) {
    card.tabIndex = -1;
    card.querySelector("h3").append(part("choices").content.cloneNode(true));
  }
  dock.hidden = !cards.length;
  basket.onChange(refresh);
  const given = evaluations.flatMap(({ verdicts }) => verdicts.filter((verdict) => verdict.choice).reverse());
  basket.open(given.map((verdict) => [verdict.choice, verdict.standing === "retracted"]));
})();
