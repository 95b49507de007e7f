// Joins two digests by their opaque keys. analysis/difference.py has the same rule, and one set of cases tests both.
qverdict.difference = (a, b) => {
  if (!a || !b) return [a ? "only_a" : "only_b", false];
  let kind = a.content === b.content ? "same" : "content";
  if (a.decisions.some((key, at) => key && b.decisions[at] && key !== b.decisions[at])) kind = "decision";
  else if (!a.content || !b.content) kind = "not_comparable";
  return [kind, a.result !== b.result];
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
