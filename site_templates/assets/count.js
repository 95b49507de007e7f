// Counts what changed between two digests. Python has marked each answer right or wrong, and one set of cases holds
// these counts to those of `qverdict compare`.

// What became of one figure, from its marks in both runs.
qverdict.outcomeOf = (a, b) => {
  const scored = Object.keys(a.right).filter((field) => field in b.right);
  const changed = (from, to) => scored.filter((field) => a.right[field] === from && b.right[field] === to);
  const [gained, lost] = [changed(false, true), changed(true, false)];
  const isExample = a.isExample || b.isExample || (gained.length > 0 && (a.isNearCopy || b.isNearCopy));
  const canOnlyCost = isExample || a.isDisputed;
  const effect = lost.length ? "broke" : gained.length && !canOnlyCost ? "fixed" : null;
  const isNewlyAccepted = a.accepts === false && b.accepts === true;
  const isLabelled = Boolean(a.source) && (Boolean(effect) || isNewlyAccepted || !canOnlyCost);
  const isKnownBad = Boolean(a.label) || a.isDisputed;
  const hasStatuses = a.answered.status && b.answered.status;
  return {
    effect,
    isExample,
    isLabelled,
    source: a.source,
    isNewFalseAccept: isNewlyAccepted && isKnownBad,
    isNewlyAccepted: isNewlyAccepted && !isKnownBad,
    lacksAnswers: Object.keys(a.answered).some(
      (field) => field in b.answered && !(a.answered[field] && b.answered[field]),
    ),
    right: isLabelled && a.label && hasStatuses ? [a.right.status, b.right.status] : null,
    accepts: hasStatuses && (a.isDisputed || (isLabelled && a.label)) ? [a.accepts, b.accepts] : null,
  };
};

qverdict.count = (outcomes) => {
  const count = (holds) => outcomes.filter(holds).length;
  const eachSide = (part) => [0, 1].map((side) => count((outcome) => outcome[part]?.[side]));
  return {
    labelled: count(({ isLabelled }) => isLabelled),
    answered: count(({ isLabelled, effect, lacksAnswers }) => isLabelled && (effect || !lacksAnswers)),
    fixed: count(({ effect }) => effect === "fixed"),
    broke: count(({ effect }) => effect === "broke"),
    lacking: count(({ lacksAnswers }) => lacksAnswers),
    excluded: count(({ isExample }) => isExample),
    newFalseAccepts: count(({ isNewFalseAccept }) => isNewFalseAccept),
    falseAccepts: eachSide("accepts"),
    right: eachSide("right"),
    scored: count(({ right }) => right),
  };
};

// Why the marks that each run has by itself would not give the counts of `compare`, if so.
qverdict.whyUncounted = (a, b, pairs) => {
  const renames = (one, other) => other.statuses.some((code) => code in one.renamed);
  if (a.hasCutPrompts || b.hasCutPrompts) return "The server cut some prompts, so the two cannot be compared.";
  if (!pairs.length) return "They judged different measurements, so a change tells of the chip, and not of the judge.";
  if (a.comparedWith === b.id) return "These are a draft and its shared side, the wrong way round. Swap A and B.";
  if (renames(a, b) || renames(b, a) || pairs.some(([one, other]) => one.rules !== other.rules))
    return "These runs offer different statuses or units, so they have to be scored together.";
  return "";
};
