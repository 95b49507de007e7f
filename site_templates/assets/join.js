// Joins two digests by their opaque keys. reports/difference.py has the same rules, and one set of cases tests both.
qverdict.paired = (a, b) => {
  const counts = [a, b].map((side) => Map.groupBy(side, ({ target }) => target));
  const ways = [
    ({ figure, result }) => `${figure} ${result}`,
    ({ figure, target }) => `${figure} ${target}`,
    ({ target }) => counts.every((side) => side.get(target)?.length === 1) && target,
    ({ figure }) => figure,
  ];
  const partners = new Map();
  const untaken = () => {
    const taken = new Set(partners.values());
    return [...b.keys()].filter((at) => !taken.has(at));
  };
  for (const way of ways) {
    const free = Map.groupBy(untaken(), (at) => way(b[at]));
    a.forEach((keys, at) => {
      if (!partners.has(at) && way(keys) && free.get(way(keys))?.length) partners.set(at, free.get(way(keys)).shift());
    });
  }
  return [...a.map((_, at) => [at, partners.get(at) ?? null]), ...untaken().map((at) => [null, at])];
};

qverdict.difference = (a, b) => {
  if (!a || !b) return [a ? "only_a" : "only_b", false];
  const differ = (part) => a[part].some((key, at) => key && b[part][at] && key !== b[part][at]);
  let kind = differ("content") ? "content" : "same";
  if (differ("decisions")) kind = "decision";
  else if (!a.is_complete || !b.is_complete) kind = "not_comparable";
  return [kind, a.figure !== b.figure];
};

// Gives [kind, text] pairs, from the longest common subsequence of words.
qverdict.wordDiff = (textA, textB) => {
  const [a, b] = [textA, textB].map((text) => text.match(/\s+|[\p{L}\p{N}_]+|./gu) ?? []);
  let start = 0;
  let end = 0;
  while (start < Math.min(a.length, b.length) && a[start] === b[start]) start++;
  while (start + end < Math.min(a.length, b.length) && a.at(-1 - end) === b.at(-1 - end)) end++;
  const [old, fresh] = [a, b].map((words) => words.slice(start, words.length - end));
  // The table is quadratic, so a longer rewrite is shown whole.
  const isMatched = old.length * fresh.length <= 4e6;
  const width = fresh.length + 1;
  const common = new Uint16Array(isMatched ? (old.length + 1) * width : 0);
  for (let i = old.length - 1; isMatched && i >= 0; i--) {
    for (let j = fresh.length - 1; j >= 0; j--) {
      const at = i * width + j;
      common[at] = old[i] === fresh[j] ? common[at + width + 1] + 1 : Math.max(common[at + width], common[at + 1]);
    }
  }
  const spans = [["same", a.slice(0, start).join("")]];
  const add = (kind, text) => {
    if (spans.at(-1)[0] === kind) spans.at(-1)[1] += text;
    else spans.push([kind, text]);
  };
  for (let i = 0, j = 0; i < old.length || j < fresh.length; ) {
    const at = i * width + j;
    if (isMatched && old[i] === fresh[j]) {
      add("same", old[i++]);
      j++;
    } else if (i < old.length && (!isMatched || j === fresh.length || common[at + width] >= common[at + 1])) {
      add("removed", old[i++]);
    } else add("added", fresh[j++]);
  }
  add("same", a.slice(a.length - end).join(""));
  return spans.filter(([, text]) => text);
};
