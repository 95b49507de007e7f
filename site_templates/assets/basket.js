// A reviewer's choices, kept in the browser until they are pasted into a pull request or a shell.
qverdict.basket = (pull) => {
  // The runs of one pull request share a basket, so that they give one comment.
  const key = `qverdict basket ${pull}`;
  let choices = {};

  function reload() {
    try {
      choices = JSON.parse(localStorage.getItem(key)) ?? {};
    } catch {
      // Without storage, the basket lasts as long as the page.
    }
  }

  function save() {
    try {
      localStorage.setItem(key, JSON.stringify(choices));
    } catch {
      // As above.
    }
  }

  const quoted = (word) => (/^[\w:.=-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

  function lineOf(run, targets, { agree, category, status, note }) {
    if (!pull) {
      const options = Object.entries({ category, status, note }).filter(([, value]) => value);
      const words = [
        agree ? "agree" : "disagree",
        run,
        ...targets,
        ...options.map(([name, value]) => `--${name}=${value}`),
      ];
      return `qverdict ${words.map(quoted).join(" ")}`;
    }
    // These would hide the rest of the comment.
    const text = note?.replace(/<(?=!--|pre\b|code\b|blockquote\b)/gi, "< ").replaceAll("⚖", "");
    return [
      agree ? "/agree" : "/disagree",
      run,
      ...targets,
      category,
      status && `status=${status}`,
      text && `— ${text}`,
    ]
      .filter(Boolean)
      .join(" ");
  }

  reload();
  return {
    reload,
    get: (run, target) => choices[`${run} ${target}`],
    size: () => Object.keys(choices).length,
    set(run, target, choice) {
      reload();
      if (choice) choices[`${run} ${target}`] = choice;
      else delete choices[`${run} ${target}`];
      save();
    },
    empty() {
      choices = {};
      save();
    },
    text() {
      const alike = new Map();
      for (const name of Object.keys(choices).sort((one, other) => one.localeCompare(other, "en", { numeric: true }))) {
        const [run, target] = name.split(" ");
        const said = JSON.stringify([run, choices[name]]);
        alike.set(said, [...(alike.get(said) ?? []), target]);
      }
      const lines = [...alike].map(([said, targets]) => lineOf(JSON.parse(said)[0], targets, JSON.parse(said)[1]));
      // A blank line keeps a backtick in one note from pairing with one in the next.
      return lines.join(pull ? "\n\n" : "\n");
    },
  };
};
