// Choices as a pull request's comment. The mark after each name says what was seen, and which choice it is.
qverdict.commentOf = (choices) => {
  const encoded = (name) =>
    name.replace(/[^\w/.:~-]|^[.:]/gu, (sign) =>
      [...new TextEncoder().encode(sign)].map((byte) => `%${byte.toString(16).padStart(2, "0")}`).join(""),
    );
  // Markup in a note would hide the rest of the comment, and a new line would end the command.
  const escaped = (note) =>
    note.replace(/[&<`⚖\u0085\u2028\u2029]/gu, (sign) => `&#${sign.codePointAt(0)};`).replaceAll("\n", "<br>");

  function partsOf({ kind, id, figure, run, name, seen, agree, category, status, note }) {
    const marked = (word, hash) => `${encoded(word)}@${hash.slice(0, 8)}.${id}`;
    if (kind === "label") return ["/label", marked(name, figure.pixels), status];
    const rest = [category, status && `status=${status}`, note && `— ${escaped(note)}`].filter(Boolean).join(" ");
    return [`/${agree ? "agree" : "disagree"} ${run}`, marked(name, seen), rest];
  }

  const alike = new Map();
  for (const [start, name, rest] of choices.map(partsOf)) {
    const line = JSON.stringify([start, rest]);
    alike.set(line, [...(alike.get(line) ?? []), name]);
  }
  const lines = [...alike].map(([line, names]) => {
    const [start, rest] = JSON.parse(line);
    return [start, ...names.sort((a, b) => a.localeCompare(b, "en", { numeric: true })), rest].join(" ").trim();
  });
  return lines.join("\n\n");
};
