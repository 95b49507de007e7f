// Draws two digests as a comparison. Only the fragments that Python escaped are ever set as markup.
(() => {
  const { element, paired, difference, wordDiff, outcomeOf, count, whyUncounted } = qverdict;
  const part = (name) => document.getElementById(`qv-${name}`);
  const legend = new Map([...document.querySelectorAll("[data-kind]")].map((item) => [item.dataset.kind, item]));
  const MOST_DIFFS = 24;
  const MOST_OPEN = 10;
  const MOST_TILES = 8;
  const RANKS = ["broke", "fixed", "decision", "not_comparable", "only_a", "only_b", "content", "same"];
  const TONES = { broke: "bad", fixed: "good", decision: "unknown" };

  const small = (text) => element("span", { className: "qv-small" }, text);
  const badge = (text, tone = "plain") => element("span", { className: `qv-badge qv-${tone}` }, text);
  const counted = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;
  const stat = (value, caption, tone) =>
    element("div", { className: `qv-stat qv-tone-${tone || "plain"}` }, element("b", {}, value), ` ${caption}`);

  const isOfOneFigure = (row) => row.a && row.b && !row.differentResults;

  // The rows, most important first, and why they have no outcomes, if so.
  function join(a, b) {
    const sides = [a, b].map(({ targets }) => Object.entries(targets));
    const inTheWordsOf = (other, keys) => {
      const [status, ...rest] = keys.decisions;
      return { ...keys, decisions: [other.renamed[status] ?? status, ...rest] };
    };
    const rows = paired(...sides.map((side) => side.map(([, { keys }]) => keys))).map((positions) => {
      const [[keyA, one], [keyB, other]] = positions.map((at, side) => sides[side][at] ?? []);
      const keys = [one && inTheWordsOf(b, one.keys), other && inTheWordsOf(a, other.keys)];
      const [kind, differentResults] = difference(...keys);
      return {
        id: `t-${keyB ?? (keyA in b.targets ? `a-${keyA}` : keyA)}`,
        a: one,
        b: other,
        keys,
        kind,
        differentResults,
      };
    });
    const ofOneFigure = rows.filter(isOfOneFigure);
    const uncounted = whyUncounted(
      a,
      b,
      ofOneFigure.map((row) => [row.a.marks, row.b.marks]),
    );
    for (const row of uncounted ? [] : ofOneFigure) row.outcome = outcomeOf(row.a.marks, row.b.marks);
    for (const row of rows) {
      const { isNewFalseAccept, isNewlyAccepted, effect } = row.outcome ?? {};
      row.mark = isNewFalseAccept || isNewlyAccepted ? "broke" : (effect ?? row.kind);
      row.order = `${+!isNewFalseAccept}${+!isNewlyAccepted}${RANKS.indexOf(row.mark)}${(row.a ?? row.b).order}`;
    }
    return [rows.sort((one, other) => (one.order < other.order ? -1 : 1)), uncounted];
  }

  function showAnswer(a, b, rows, uncounted) {
    const outcomes = rows.flatMap((row) => row.outcome ?? []);
    const { labelled, answered, fixed, broke, lacking, excluded, newFalseAccepts, falseAccepts, right, scored } =
      count(outcomes);
    const inBoth = rows.filter(isOfOneFigure).length;
    const changed = rows.filter((row) => isOfOneFigure(row) && row.kind === "decision").length;
    const stats = [stat(`${changed} of ${inBoth}`, "decisions changed")];
    if (answered) stats.push(stat(fixed, "fixed", fixed && "good"), stat(broke, "broke", broke && "bad"));
    if (answered || newFalseAccepts)
      stats.push(stat(falseAccepts.join(" → "), "false accepts", newFalseAccepts && "bad"));
    if (scored) stats.push(stat(right.join(" → "), `of ${scored} match their label`));

    const sentences = [
      uncounted,
      inBoth && inBoth < rows.length && `The runs have only ${counted(inBoth, "figure")} in common.`,
      lacking && `Answers are missing about ${counted(lacking, "figure")}, and count for neither side.`,
      !uncounted && !labelled && "No scored figure has a label, so nothing shows whether B is better.",
      excluded && `Examples, which count only if they broke: ${excluded}.`,
    ];
    let title = `The decision changed on ${changed} of ${counted(inBoth, "figure")}`;
    if (answered) title = `Of ${counted(labelled, "labelled figure")}, B fixed ${fixed} and broke ${broke}`;
    if (newFalseAccepts) title += `, with ${counted(newFalseAccepts, "new false accept")}`;
    const command = element("code", {}, `qverdict compare ${a.id} ${b.id}`);
    part("answer").className = `qv-card qv-plain-answer qv-tone-${newFalseAccepts ? "bad" : "plain"}`;
    part("answer").replaceChildren(
      element("h2", {}, uncounted ? "These two are not scored here" : title),
      element("div", { className: "qv-stats" }, ...(uncounted ? [] : stats)),
      element("p", { className: "qv-headline" }, sentences.filter(Boolean).join(" ")),
      element(
        "p",
        {},
        uncounted ? "For the full answer, run " : "To see whether that is more than chance, run ",
        command,
      ),
    );
  }

  function showNotes(a, b, rows) {
    const outcomes = rows.flatMap((row) => row.outcome ?? []);
    const bySource = ["results", "reviews"].map((source) => count(outcomes.filter((one) => one.source === source)));
    const [filed, reviewed] = bySource.map((of) => `${of.labelled} labelled, ${of.fixed} fixed, ${of.broke} broke`);
    const labels = new Set(rows.filter((row) => row.outcome?.right).map((row) => row.a.marks.label));
    const notOffered = [...labels].filter((label) => !b.statuses.includes(label)).sort();
    const note = (properties, ...text) => element("p", { className: "qv-note", ...properties }, ...text);
    const notes = [
      bySource[1].labelled &&
        note({}, `From blind labels: ${filed}. From reviews, whose authors saw the model's answer first: ${reviewed}.`),
      notOffered.length &&
        note({}, `B does not offer the labelled status ${notOffered.join(", ")}, so those count as wrong.`),
      ...[...new Set([...a.notes[0], ...b.notes[1]])].map((innerHTML) => note({ innerHTML })),
    ];
    part("notes").replaceChildren(...notes.filter(Boolean));
  }

  function changeOf({ keys: [a, b] }) {
    const changes = ["", "outcome ", "fit "].flatMap((field, at) => {
      const [before, after] = [a?.decisions[at], b?.decisions[at]];
      return before && after && before !== after ? `${field}${before} → ${after}` : [];
    });
    return changes.join(", ");
  }

  const hasChanged = ({ mark, differentResults }) => differentResults || !["same", "content"].includes(mark);

  const badgesOf = ({ kind, mark, differentResults, outcome }) =>
    [
      mark === kind && badge(legend.get(kind).lastChild.textContent, TONES[kind]),
      differentResults && badge("different results"),
      outcome?.isNewFalseAccept && badge("new false accept", "bad"),
      outcome?.isNewlyAccepted && badge("newly accepted, no label", "bad"),
      outcome?.effect && badge(outcome.effect, TONES[outcome.effect]),
      outcome?.isExample && badge("example, counts only if it broke"),
    ].filter(Boolean);

  function tileOf(row) {
    const { label, image, reason } = row.b ?? row.a;
    return element(
      "a",
      { className: `qv-tile qv-tone-${TONES[row.mark] ?? "plain"}`, href: `#${row.id}` },
      image ? element("img", { src: image, alt: "" }) : element("span", { className: "qv-no-figure" }, "no figure"),
      element("span", { className: "qv-tile-name" }, element("b", {}, label), badgesOf(row)[0]),
      element("span", { className: "qv-tile-line" }, changeOf(row) || reason),
    );
  }

  function rowOf(row, position) {
    const { id, a, b, mark, differentResults, outcome } = row;
    const summary = element(
      "summary",
      {},
      element("b", { className: "qv-name" }, (b ?? a).label),
      ...badgesOf(row).flatMap((one) => [" ", one]),
      ` ${changeOf(row) || (b ?? a).decision} `,
      small(outcome?.isLabelled && a.marks.label ? `label: ${a.marks.label}` : ""),
    );
    const className = `qv-plain qv-tone-${TONES[mark] ?? "plain"}${hasChanged(row) ? "" : " qv-same"}`;
    const details = element("details", { id, className }, summary);
    const fill = () => {
      const caption = (letter) => `<p class="qv-line qv-small">In ${letter}</p>`;
      const figures = differentResults ? caption("A") + a.figure + caption("B") + b.figure : (a ?? b).figure;
      const sides = [a, b].map(
        (side, at) =>
          `<h3><i class="qv-sign">${"AB"[at]}</i> ${side?.status ?? ""}</h3>${side?.diagnosis ?? "Not in this run."}`,
      );
      const columns = [figures, ...sides].map((innerHTML) => element("div", { innerHTML }));
      details.append(element("div", { className: "qv-sides" }, ...columns));
    };
    details.addEventListener("toggle", fill, { once: true });
    details.open = mark in TONES && position < MOST_OPEN;
    return details;
  }

  // A map has the targets of every run on its chip. Runs on two chips get two maps.
  function showMaps(maps, rows) {
    const drawn = [...new Set(maps)].map((innerHTML, at, all) => {
      const map = element("div", { innerHTML });
      const sides = all.length > 1 ? ["ab"[at]] : ["a", "b"];
      // Of a target's several results, the most important is set last.
      const byPlace = new Map(rows.toReversed().flatMap((row) => sides.map((side) => [row[side]?.place, row])));
      for (const node of map.querySelectorAll(".qv-map a")) {
        const row = byPlace.get(node.dataset.target);
        if (row) {
          const [sign, title] = legend.get(row.mark).children;
          Object.assign(node, { href: `#${row.id}`, className: sign.className, title: node.title + title.textContent });
          node.lastElementChild.textContent = sign.textContent;
        } else if (node.dataset.caption) {
          const unjudged = element("span", { style: node.style.cssText });
          unjudged.dataset.caption = node.dataset.caption;
          node.replaceWith(unjudged);
        } else node.remove();
      }
      return map;
    });
    part("map").replaceChildren(...drawn);
    const isWide = (map) => map.querySelector(".qv-map").style.getPropertyValue("--across") > 56;
    part("map").closest(".qv-overview").classList.toggle("qv-wide", drawn.some(isWide));
    for (const [kind, item] of legend) item.hidden = !rows.some(({ mark }) => mark === kind);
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

  function promptDiffs(a, b, rows) {
    const groups = Map.groupBy(
      rows.filter((row) => row.a && row.b),
      ({ a: one, b: other }) => {
        const contexts = one.context === other.context ? [a.placeholder, a.placeholder] : [one.context, other.context];
        return JSON.stringify([one.prompts, other.prompts, contexts]);
      },
    );
    const diffs = [];
    for (const question of Object.keys(a.prompts[0]).filter((asked) => asked in b.prompts[0])) {
      for (const [key, members] of groups) {
        const [setA, setB, contexts] = JSON.parse(key);
        const sides = [a.prompts[setA][question], b.prompts[setB][question]];
        const texts = sides.map(({ text }, at) => text.split(a.placeholder).join(contexts[at]));
        const only = sides.map(({ figures }, at) =>
          Object.keys(figures)
            .filter((name) => !(name in sides[1 - at].figures))
            .map((name) => figures[name]),
        );
        if (texts[0] !== texts[1] || only.flat().length) diffs.push({ question, targets: members.length, texts, only });
      }
    }
    return diffs;
  }

  function showPrompts(diffs) {
    const titles = JSON.parse(part("diffs").dataset.titles);
    const tags = { same: "span", removed: "del", added: "ins" };
    const foldOf = ({ question, targets, texts, only }, position) => {
      const title = element("b", {}, `The ${titles[question]} question `);
      const spans = wordDiff(...texts).map(([kind, text]) => element(tags[kind], {}, text));
      const figures = only.flatMap((own, at) =>
        own.map((figure) => element("div", { innerHTML: `<p class="qv-small">Only in ${"AB"[at]}:</p>${figure}` })),
      );
      return element(
        "details",
        { className: "qv-plain", open: !position },
        element("summary", {}, title, small(`for ${counted(targets, "target")}`)),
        element("pre", { className: "qv-text" }, ...spans),
        ...figures,
      );
    };
    part("diffs").replaceChildren(
      ...diffs.slice(0, MOST_DIFFS).map(foldOf),
      diffs.length > MOST_DIFFS ? `… and ${diffs.length - MOST_DIFFS} more.` : "",
      diffs.length ? "" : "The prompts are the same.",
    );
  }

  qverdict.showJoined = ([a, b], maps) => {
    const [rows, uncounted] = join(a, b);
    part("names").innerHTML = a.names[0] + b.names[1];
    showAnswer(a, b, rows, uncounted);
    part("changed").replaceChildren(...rows.filter(hasChanged).slice(0, MOST_TILES).map(tileOf));
    showNotes(a, b, rows);
    showMaps(maps, rows);
    part("rows").replaceChildren(...rows.map(rowOf));
    showPrompts(promptDiffs(a, b, rows));
    showSettings(a, b);
  };
})();
