// Any two runs of a task. Only the fragments that Python escaped are ever set as markup.
(() => {
  const { element, remember, query, paired, difference, wordDiff } = qverdict;
  const part = (name) => document.getElementById(`qv-${name}`);
  const pick = part("pick").elements;
  const runs = new Map([...part("all-runs").options].map((option) => [option.value, option]));
  const legend = new Map(
    [...document.querySelectorAll("[data-difference]")].map((item) => [item.dataset.difference, item]),
  );
  const digests = new Map();
  const MOST_DIFFS = 24;
  qverdict.receive = (id, digest) => digests.set(id, digest);

  const load = (id) =>
    digests.has(id) ||
    new Promise((onload, onerror) => {
      document.head.append(element("script", { src: `../digests/${id}.js`, onload, onerror }));
    });
  const badge = (text, className = "") => element("span", { className: `qv-badge ${className}` }, text);

  function rowOf({ target, a, b, kind, differentResults }) {
    const title = legend.get(kind).querySelector("span").textContent;
    const badges = [
      badge(title, kind === "decision" ? "qv-unknown" : ""),
      ...(differentResults ? [badge("different results")] : []),
    ];
    const decisions = [...new Set([a?.decision ?? "–", b?.decision ?? "–"])].join(" → ");
    const summary = element("summary", {}, element("b", {}, (a ?? b).label), " ", ...badges, ` ${decisions}`);
    const className = `qv-plain${kind === "same" && !differentResults ? " qv-same" : ""}`;
    const row = element("details", { id: `t-${target}`, className }, summary);
    const fill = () => {
      const figures = element("div", { innerHTML: differentResults ? a.figure + b.figure : (a ?? b).figure });
      const sides = [a, b].map((side, at) =>
        element("div", { innerHTML: `<h3>${"AB"[at]}</h3>${side?.diagnosis ?? "Not in this run."}` }),
      );
      row.append(element("div", { className: "qv-sides" }, figures, ...sides));
    };
    row.addEventListener("toggle", fill, { once: true });
    return row;
  }

  function showSettings(a, b) {
    const line = (name, one, other, differs) =>
      element(
        "tr",
        { className: differs ? "qv-differs" : "" },
        element("th", { scope: "row" }, name + (differs ? " ≠" : "")),
        element("td", {}, one ?? "–"),
        element("td", {}, other ?? "–"),
      );
    const [totalsA, totalsB] = [new Map(a.totals), new Map(b.totals)];
    part("settings").replaceChildren(
      ...a.settings.map(([name, text, key], at) => line(name, text, b.settings[at][1], key !== b.settings[at][2])),
      ...[...new Set([...totalsA.keys(), ...totalsB.keys()])].map((name) =>
        line(name, totalsA.get(name), totalsB.get(name)),
      ),
    );
  }

  function showMap(a, b, rows) {
    part("map").innerHTML = (Object.keys(a.targets).length > Object.keys(b.targets).length ? a : b).map;
    const byKey = new Map(rows.flatMap((row) => row.keys.map((key) => [key, row])));
    for (const node of part("map").querySelectorAll("a")) {
      const { kind, target } = byKey.get(node.dataset.target);
      const [sign, title] = legend.get(kind).children;
      node.href = `#t-${target}`;
      node.className = sign.className;
      node.title += title.textContent;
      node.lastElementChild.textContent = sign.textContent;
    }
  }

  function showPrompts(a, b, rows) {
    const groups = new Map();
    for (const { a: one, b: other } of rows.filter((row) => row.a && row.b)) {
      const contexts = one.context === other.context ? [a.placeholder, a.placeholder] : [one.context, other.context];
      const key = JSON.stringify([one.prompts, other.prompts, contexts]);
      groups.set(key, (groups.get(key) ?? 0) + 1);
    }
    const diffs = [];
    for (const question of Object.keys(a.prompts[0])) {
      for (const [key, count] of groups) {
        const [setA, setB, contexts] = JSON.parse(key);
        const sides = [a.prompts[setA][question], b.prompts[setB][question]];
        const texts = sides.map(({ text }, at) => text.split(a.placeholder).join(contexts[at]));
        const only = sides.map(({ figures }, at) =>
          Object.keys(figures)
            .filter((name) => !(name in sides[1 - at].figures))
            .map((name) => figures[name]),
        );
        if (texts[0] !== texts[1] || only.flat().length) diffs.push({ question, count, texts, only });
      }
    }
    const tags = { same: "span", removed: "del", added: "ins" };
    part("diffs").replaceChildren(
      ...diffs
        .slice(0, MOST_DIFFS)
        .flatMap(({ question, count, texts, only }) => [
          element(
            "h3",
            {},
            `${question} `,
            element("span", { className: "qv-small" }, `${count} of ${rows.length} targets`),
          ),
          element(
            "pre",
            { className: "qv-text" },
            ...wordDiff(...texts).map(([kind, text]) => element(tags[kind], {}, text)),
          ),
          ...only.flatMap((figures, at) =>
            figures.map((figure) =>
              element("div", { innerHTML: `<p class="qv-small">Only in ${"AB"[at]}:</p>${figure}` }),
            ),
          ),
        ]),
      diffs.length > MOST_DIFFS ? `… and ${diffs.length - MOST_DIFFS} more.` : "",
      diffs.length ? "" : "The prompts' text and examples are the same.",
    );
  }

  function show(a, b) {
    const rank = [...legend.keys()];
    const sides = [a, b].map(({ targets }) => Object.entries(targets));
    const rows = paired(...sides.map((side) => side.map(([, { keys }]) => keys))).map((positions) => {
      const [[keyA, one], [keyB, other]] = positions.map((at, side) => sides[side][at] ?? []);
      const [kind, differentResults] = difference(one?.keys, other?.keys);
      const order = rank.indexOf(kind) + (one ?? other).order;
      return { target: keyB ?? keyA, keys: [keyA, keyB], a: one, b: other, kind, differentResults, order };
    });
    rows.sort((one, other) => (one.order < other.order ? -1 : 1));
    const changed = rows.filter(({ kind }) => kind === "decision").length;
    part("headline").textContent = `${a.task}: the decision differs on ${changed} of ${rows.length}.`;
    const rendered = document.querySelector(`[data-pair="${a.id} ${b.id}"]`);
    part("joined-links").replaceChildren(
      ...[a, b].map(({ id }, at) => element("a", { href: `../runs/${id}.html` }, `Run ${"AB"[at]}`)),
      rendered
        ? element("a", { href: rendered.href }, "Fixed, broke and false accepts")
        : element("span", {}, "For fixed and broke: ", element("code", {}, `qverdict compare ${a.id} ${b.id}`)),
    );
    part("rows").replaceChildren(...rows.map(rowOf));
    showSettings(a, b);
    showMap(a, b, rows);
    showPrompts(a, b, rows);
  }

  async function update(wanted) {
    const [a, b] = wanted.map((id) => (runs.has(id) ? id : ""));
    for (const [select, own, other] of [
      [pick.a, a, b],
      [pick.b, b, a],
    ]) {
      const offered = [...runs.values()].filter(
        (run) => select === pick.b || !other || run.value === own || run.dataset.task === runs.get(other).dataset.task,
      );
      select.replaceChildren(
        select.options[0],
        ...offered.map((run) => new Option(run.textContent, run.value, false, run.value === own)),
      );
    }
    let message = a && b ? "" : "Choose two runs of one task.";
    if (wanted.some((id) => id && !runs.has(id))) message = "A run in this link is not on the site. Choose another.";
    else if (!message && runs.get(a).dataset.task !== runs.get(b).dataset.task)
      message = "These runs are of different tasks. Choose two of one.";
    try {
      if (!message) await Promise.all([load(a), load(b)]);
    } catch {
      message = "A run could not be loaded. The site may have been rebuilt, so reload the page.";
    }
    if (a !== pick.a.value || b !== pick.b.value) return;
    if (!message) show(digests.get(a), digests.get(b));
    Object.assign(part("message"), { textContent: message, hidden: !message });
    part("joined").hidden = Boolean(message);
    part("pairs").hidden = !message;
  }

  const share = () => remember({ a: pick.a.value, b: pick.b.value, only: part("only").checked && "1" });
  part("pick").addEventListener("change", () => {
    share();
    update([pick.a.value, pick.b.value]);
  });
  part("only").addEventListener("change", share);
  part("only").checked = query.has("only");
  part("pick").hidden = false;
  update([query.get("a"), query.get("b")]);
})();
