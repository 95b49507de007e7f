// A reviewer's choices, kept in the browser. Each has an id and a time, so the record takes it once, and in its place.
qverdict.basket = (() => {
  const KEPT_ONCE_RECORDED = 7 * 24 * 3600 * 1000;
  const saved = qverdict.stored("localStorage", `qverdict basket ${qverdict.workspace.id}`, { reviewer: "", all: [] });
  // Only what was done in this tab can be undone by a key.
  const steps = qverdict.stored("sessionStorage", `qverdict steps ${qverdict.workspace.id} ${location.pathname}`, []);
  let usualReviewer = "";
  let onPage = new Map();
  let latest = new Map();

  const stateOf = (entry) => (entry.choice.retracted ? "retracted" : "given");
  const isLive = (entry) => !entry.choice.retracted && !entry.problem;
  const newId = () => crypto.getRandomValues(new Uint32Array(1))[0].toString(16).padStart(8, "0");

  function changed() {
    const live = saved.value.all.filter(isLive);
    latest = new Map(live.map((entry) => [entry.about, entry]));
    document.dispatchEvent(new Event("qverdict-basket"));
  }

  function change(edit) {
    saved.change(edit);
    changed();
  }

  function update(ids, edit) {
    const wanted = new Set(ids);
    change(({ all }) => all.filter((entry) => wanted.has(entry.choice.id)).forEach(edit));
  }

  // One that was replaced or undone before it left the browser never does.
  const outgoing = () =>
    saved.value.all.filter(
      (entry) =>
        !entry.problem && entry.recorded !== stateOf(entry) && (entry.left || latest.get(entry.about) === entry),
    );

  addEventListener("storage", () => {
    saved.read();
    changed();
  });

  return {
    // `recorded` has the id of each choice that the page was built with, and whether it was retracted.
    open(recorded) {
      onPage = new Map(recorded);
      change((basket) => {
        for (const entry of basket.all) {
          if (onPage.get(entry.choice.id)) entry.choice.retracted = true;
          if (onPage.get(entry.choice.id) === entry.choice.retracted) entry.recorded = stateOf(entry);
        }
        const isOld = (entry) => Date.now() - Date.parse(entry.choice.at) > KEPT_ONCE_RECORDED;
        basket.all = basket.all.filter((entry) => !(entry.recorded === stateOf(entry) && isOld(entry)));
      });
    },
    onChange: (listener) => document.addEventListener("qverdict-basket", listener),
    isLasting: () => saved.isLasting,
    reviewer: () => saved.value.reviewer || usualReviewer,
    // Git's, under `site serve`.
    setUsualReviewer(name) {
      if (name === usualReviewer) return;
      usualReviewer = name;
      changed();
    },
    setReviewer: (name) => change((basket) => Object.assign(basket, { reviewer: name })),

    // The reviewer's last choice on something, unless the page has it, and so knows what has come of it since.
    newer: (about) => (onPage.has(latest.get(about)?.choice.id) ? undefined : latest.get(about)?.choice),
    last: (about) => latest.get(about)?.choice,
    retractedIds: () => new Set(saved.value.all.filter((entry) => entry.choice.retracted).map((e) => e.choice.id)),
    outgoing,
    waiting: () => outgoing().filter((entry) => entry.left !== stateOf(entry)),
    problems: () => [...new Set(saved.value.all.map((entry) => entry.problem).filter(Boolean))],

    // One step, which one undo takes back. `after` is the time of the last word on it that the page has.
    add(made) {
      const ids = made.map(newId);
      change(({ all }) => {
        // Whatever this clock says, a choice comes after what the reviewer saw, and after their own.
        const earlier = [all.at(-1)?.choice.at, ...made.map(({ after }) => after)].filter(Boolean).map(Date.parse);
        const at = new Date(Math.max(Date.now(), Math.max(0, ...earlier) + 1)).toISOString();
        for (const [n, { about, pull, choice }] of made.entries()) {
          all.push({ about, pull, choice: { ...choice, id: ids[n], at, retracted: false } });
        }
      });
      steps.change((all) => all.push(ids));
      changed();
    },
    retract(ids) {
      steps.change((all) => all.splice(0, all.length, ...all.filter((step) => !step.every((id) => ids.includes(id)))));
      update(ids, (entry) => Object.assign(entry.choice, { retracted: true }));
    },
    lastStep: () => saved.value.all.filter((entry) => steps.value.at(-1)?.includes(entry.choice.id)),

    // These take what was sent, since a choice may be undone while it is on its way.
    markLeft(sent, reviewer) {
      const states = new Map(sent.map((entry) => [entry.choice.id, stateOf(entry)]));
      update(states.keys(), (entry) =>
        Object.assign(entry, { left: states.get(entry.choice.id), reviewer: reviewer ?? entry.reviewer }),
      );
    },
    markRecorded(sent, problems) {
      const states = new Map(sent.map((entry) => [entry.choice.id, stateOf(entry)]));
      update(states.keys(), (entry) => {
        const { id } = entry.choice;
        Object.assign(entry, problems[id] ? { problem: problems[id] } : { recorded: states.get(id) });
      });
    },
    forgetProblems: () => change((basket) => Object.assign(basket, { all: basket.all.filter((e) => !e.problem) })),
    empty() {
      steps.change((all) => all.splice(0));
      change((basket) => Object.assign(basket, { all: basket.all.filter((e) => e.recorded === stateOf(e)) }));
    },
  };
})();
