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
