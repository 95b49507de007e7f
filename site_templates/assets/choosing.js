// What the pages that take choices share: storage that may be refused, and keys that act only when they are meant.
qverdict.stored = (storage, key, initial) => {
  const stored = {
    value: initial,
    isLasting: true,
    read() {
      try {
        if (stored.isLasting) stored.value = JSON.parse(window[storage].getItem(key)) ?? stored.value;
      } catch {
        stored.isLasting = false;
      }
    },
    // It reads first, since another tab may have written.
    change(edit) {
      stored.read();
      edit(stored.value);
      try {
        window[storage].setItem(key, JSON.stringify(stored.value));
      } catch {
        stored.isLasting = false;
      }
    },
  };
  stored.read();
  return stored;
};

qverdict.say = (text) => {
  document.getElementById("qv-said").textContent = text;
};

qverdict.onKeys = (actions, { repeating = [], isBusy = () => false } = {}) => {
  const PAUSE_AFTER_TYPING = 1000;
  let typedAt = -Infinity;
  document.addEventListener("keydown", (event) => {
    const isInField = event.target.matches("input:not([type=checkbox]), select, textarea");
    if (isInField || isBusy() || document.querySelector("dialog[open]")) return;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const isAction = Object.hasOwn(actions, event.key);
    // Someone who thinks that they are in a note types other letters too.
    if (isAction ? event.timeStamp - typedAt < PAUSE_AFTER_TYPING : /^\p{L}$/u.test(event.key)) {
      typedAt = event.timeStamp;
      qverdict.say("That looked like typing, so the keys wait for a second.");
    } else if (isAction) {
      event.preventDefault();
      // A held key must not judge figures that nobody has seen.
      if (!event.repeat || repeating.includes(event.key)) actions[event.key](event);
    }
  });
};
