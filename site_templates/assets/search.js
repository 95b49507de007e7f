// Narrows the list of everything to the entries that match every word typed.
(() => {
  const box = document.querySelector(".qv-search input");
  const list = document.getElementById("qv-entries");
  const sets = JSON.parse(document.getElementById("qv-target-sets").textContent).map((s) => new Map(Object.entries(s)));
  const folded = (text) => text.normalize("NFKC").toLowerCase();
  const plain = (text) => folded(text).replace(/[_-]/g, " ");

  // The one spelling of whichever target a word may name, as `Target.identity` gives it in core/targets.py.
  function spelling(word) {
    const qubit = (name) => name.match(/^(?:q(?:ubit_?)?)?0*(\d+)$/)?.[1] ?? name.replace(/^q(?=.)/, "");
    return word
      .replace(/^(q\d+)_?(q\d+)$/, "$1-$2")
      .split("-")
      .map(qubit)
      .join("-");
  }

  // A coupling is also found by either of its qubits, and the other way round.
  const namesOf = (target) => [target, target.split("-").reverse().join("-"), ...target.split("-")];

  const entries = [...list.children].map((line) => {
    const link = line.querySelector("a");
    const { run = "", set, target } = line.dataset;
    return {
      line,
      link,
      address: link.getAttribute("href"),
      text: plain(`${line.textContent} ${run}`),
      // A bare number in a text is a count or a date.
      mentions: folded(line.textContent).match(/\p{L}[\p{L}\p{N}_-]*/gu) ?? [],
      names: target ? namesOf(target) : [],
      holds: sets[set],
    };
  });
  const known = new Set(entries.flatMap((entry) => entry.names));

  function wordsIn(typed) {
    const joined = folded(typed)
      .replace(/\s*[-–—]\s*/g, "-")
      .replace(/\b(q|qubit)\s+(?=\d)/g, "$1");
    return joined.match(/[^\s,]+/g)?.map((word) => {
      const target = [spelling(word), word.replace(/^plot:/, "")].find((name) => known.has(name));
      return { word, target };
    });
  }

  function matches(entry, { word, target }) {
    if (!target)
      return plain(word)
        .split(" ")
        .every((part) => entry.text.includes(part));
    return (
      entry.names.includes(target) ||
      entry.holds?.has(target) ||
      entry.mentions.some((mention) => spelling(mention) === target)
    );
  }

  function update() {
    const words = wordsIn(box.value) ?? [];
    for (const entry of entries) {
      entry.line.hidden = !words.every((word) => matches(entry, word));
      const key = words.map(({ target }) => entry.holds?.get(target)).find(Boolean);
      if (entry.holds && !entry.line.hidden) entry.link.href = `${entry.address}${key ? `#t-${key}` : ""}`;
    }
    const found = entries.filter(({ line }) => !line.hidden).length;
    const hint = "Search for a qubit such as Q04, a task, a status, a draft or a date.";
    document.getElementById("qv-found").textContent = !words.length
      ? hint
      : found
        ? `${found} found.`
        : `Nothing found. ${hint}`;
    list.hidden = !found;
    qverdict.remember({ q: box.value });
  }

  // After Back, a browser fills the box with what it last held, whatever the address says.
  addEventListener("pageshow", () => {
    box.value = new URLSearchParams(location.search).get("q") ?? "";
    update();
  });
  box.value = qverdict.query.get("q") ?? "";
  box.addEventListener("input", update);
  box.focus();
  update();
})();
