// Agree and Disagree on each evaluation, by mouse or keyboard.
(() => {
  const part = (name) => document.getElementById(`qv-${name}`);
  const { run, pull } = part("targets").dataset;
  const cards = [...part("targets").querySelectorAll("[data-answered]")];
  const [dock, objection, dialog] = ["dock", "objection", "basket"].map(part);
  const basket = qverdict.basket(pull);
  const choiceOn = (card) => basket.get(run, card.dataset.target);
  let current = null;

  function refresh(changed = cards) {
    for (const card of changed) {
      const [agree, disagree] = card.querySelectorAll("[data-choice]");
      const choice = choiceOn(card);
      agree.ariaPressed = choice?.agree === true;
      disagree.ariaPressed = choice?.agree === false;
      disagree.textContent = choice?.agree === false ? `Disagree: ${choice.status || choice.category}` : "Disagree";
    }
    const done = cards.filter(choiceOn).length;
    Object.assign(dock.querySelector("progress"), { max: cards.length, value: done });
    dock.querySelector("[role=status]").textContent = `${done} of ${cards.length} reviewed`;
    dock.querySelector("button").textContent = `Basket (${basket.size()})`;
  }

  function select(card, { scroll = true } = {}) {
    if (!card) return;
    current?.classList.remove("qv-current");
    current = card;
    card.classList.add("qv-current");
    if (scroll) {
      objection.hidden = true;
      card.focus({ preventScroll: true });
      card.scrollIntoView({ block: "start" });
    }
  }

  function choose(choice, { advance = false } = {}) {
    basket.set(run, current.dataset.target, choice);
    objection.hidden = true;
    refresh([current]);
    if (!advance) return;
    const at = cards.indexOf(current);
    const next = [...cards.slice(at), ...cards.slice(0, at)].find((card) => !choiceOn(card));
    if (next) select(next);
    else openBasket();
  }

  function object() {
    const { category = "diagnosis", status = "", note = "" } = choiceOn(current) ?? {};
    for (const [name, value] of Object.entries({ category, status, note })) objection.elements[name].value = value;
    current.querySelector("h3").after(objection);
    objection.hidden = false;
    objection.elements.status.focus();
  }

  function openBasket() {
    basket.reload();
    dialog.querySelector("textarea").value = basket.text();
    dialog.querySelector("[role=status]").textContent = "";
    dialog.showModal();
  }

  const keys = {
    j: () => select(cards[cards.indexOf(current) + 1]),
    k: () => select(cards[cards.indexOf(current) - 1]),
    a: () => choose({ agree: true }, { advance: true }),
    d: object,
    u: () => choose(null),
    e: () => current.querySelector(".qv-figure")?.click(),
  };
  document.addEventListener("keydown", (event) => {
    if (objection.contains(event.target) && ["Enter", "Escape"].includes(event.key) && !event.isComposing) {
      if (event.key === "Escape") objection.reset();
      else if (event.target.tagName === "SELECT") objection.requestSubmit();
      else return;
      event.preventDefault();
    }
    const isElsewhere = event.target.matches("input, select, textarea") || document.querySelector("dialog[open]");
    if (isElsewhere || event.ctrlKey || event.metaKey || event.altKey || !cards.length) return;
    if (event.key === "b") openBasket();
    // A held key must not agree with figures that nobody has seen.
    if (!Object.hasOwn(keys, event.key) || (event.repeat && event.key === "a")) return;
    event.preventDefault();
    const isInView = (card) =>
      card.getBoundingClientRect().bottom > 120 && card.getBoundingClientRect().top < innerHeight - 120;
    if (current && isInView(current)) keys[event.key]();
    else select(cards.find(isInView) ?? current ?? cards.find((card) => !choiceOn(card)) ?? cards[0]);
  });

  part("targets").addEventListener("click", (event) => {
    const button = event.target.closest("[data-choice]");
    if (!button) return;
    select(button.closest("section"), { scroll: false });
    if (button.dataset.choice === "disagree") object();
    else choose(choiceOn(current)?.agree ? null : { agree: true });
  });
  objection.addEventListener("submit", (event) => {
    event.preventDefault();
    const { category, status, note } = Object.fromEntries(new FormData(objection));
    choose({ agree: false, category, status, note: note.replace(/\s+/g, " ").trim() }, { advance: true });
  });
  objection.addEventListener("reset", () => select(current));
  dock.querySelector("button").addEventListener("click", openBasket);
  dialog.querySelector("[name=copy]").addEventListener("click", async () => {
    const text = dialog.querySelector("textarea");
    text.select();
    const copied = await navigator.clipboard?.writeText(text.value).then(
      () => true,
      () => false,
    );
    dialog.querySelector("[role=status]").textContent = copied ? "Copied." : "Selected. Copy it with your keyboard.";
  });
  dialog.querySelector("[name=empty]").addEventListener("click", () => {
    if (!confirm("Discard these choices?")) return;
    basket.empty();
    refresh();
    dialog.close();
  });
  const followAddress = () =>
    select(
      cards.find((card) => `#${card.id}` === decodeURIComponent(location.hash)),
      { scroll: false },
    );
  addEventListener("hashchange", followAddress);
  addEventListener("storage", () => {
    basket.reload();
    refresh();
  });

  for (const card of cards) {
    card.tabIndex = -1;
    card.querySelector("h3").append(part("choices").content.cloneNode(true));
  }
  dock.hidden = !cards.length;
  refresh();
  followAddress();
})();
