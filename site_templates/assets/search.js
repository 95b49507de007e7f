// Narrows the list of everything to the entries that hold every word typed.
(() => {
  const box = document.querySelector(".qv-search input");
  const plain = (text) => text.toLowerCase().replace(/[_-]/g, " ");
  const entries = [...document.getElementById("qv-entries").children].map((line) => [line, plain(line.textContent)]);

  function update() {
    const words = plain(box.value).split(/\s+/);
    for (const [line, text] of entries) {
      line.hidden = !words.every((word) => text.includes(word));
    }
    const found = entries.filter(([line]) => !line.hidden).length;
    document.getElementById("qv-found").textContent = `${found} of ${entries.length} tasks, statuses, drafts and runs.`;
    qverdict.remember({ q: box.value });
  }

  box.value = qverdict.query.get("q") ?? "";
  box.addEventListener("input", update);
  box.focus();
  update();
})();
