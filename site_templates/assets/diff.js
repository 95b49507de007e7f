// Two texts word by word, as [kind, text] pairs. reports/prompt_diff.py has the same rules, and one set of cases tests both.
(() => {
  const MOST_PAIRS = 4e6;
  const FEWEST_WORDS_KEPT = 4;

  // The longest shared stretch, then those to either side of it: [start in a, start in b, size], in order.
  function sharedStretches(a, b) {
    const places = Map.groupBy(b.keys(), (at) => b[at]);
    const within = (fromA, toA, fromB, toB) => {
      let [startA, startB, size] = [0, 0, 0];
      let lengths = new Map();
      for (let i = fromA; i < toA; i++) {
        const inRange = (places.get(a[i]) ?? []).filter((j) => j >= fromB && j < toB);
        lengths = new Map(inRange.map((j) => [j, (lengths.get(j - 1) ?? 0) + 1]));
        for (const [j, length] of lengths) {
          if (length > size) [startA, startB, size] = [i - length + 1, j - length + 1, length];
        }
      }
      if (!size) return [];
      const before = within(fromA, startA, fromB, startB);
      return [...before, [startA, startB, size], ...within(startA + size, toA, startB + size, toB)];
    };
    return within(0, a.length, 0, b.length);
  }

  // Gives [removed, added, same] stretches. A few words that two changes share by chance do not part them.
  function matched(a, b) {
    const shared = a.length * b.length > MOST_PAIRS ? [] : sharedStretches(a, b);
    const stretches = [];
    let [atA, atB] = [0, 0];
    for (const [startA, startB, size] of [...shared, [a.length, b.length, 0]]) {
      const same = a.slice(startA, startA + size).join("");
      const isAtAnEnd = !(startA || startB) || (startA + size === a.length && startB + size === b.length);
      if (isAtAnEnd || same.includes("\n") || same.match(/\S+/g)?.length >= FEWEST_WORDS_KEPT) {
        stretches.push([a.slice(atA, startA).join(""), b.slice(atB, startB).join(""), same]);
        [atA, atB] = [startA + size, startB + size];
      }
    }
    return stretches;
  }

  qverdict.wordDiff = (a, b) => {
    const lines = (text) => text.match(/[^\n]*\n|[^\n]+/g) ?? [];
    const words = (text) => text.match(/[\p{L}\p{N}_]+|\s+|./gu) ?? [];
    const spans = [];
    const add = (kind, text) => {
      if (spans.at(-1)?.[0] === kind) spans.at(-1)[1] += text;
      else if (text) spans.push([kind, text]);
    };
    for (const [oldLines, newLines, sameLines] of matched(lines(a), lines(b))) {
      for (const [removed, added, same] of matched(words(oldLines), words(newLines))) {
        add("removed", removed);
        add("added", added);
        add("same", same);
      }
      add("same", sameLines);
    }
    return spans;
  };
})();
