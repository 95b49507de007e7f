// The list of runs: filtering, sorting, and ticking two to compare.
(() => {
  const table = document.getElementById("qv-runs");
  if (!table) return;
  const { element, remember, query } = qverdict;
  const form = document.getElementById("qv-filters");
  const filters = [...form.querySelectorAll("select")];
  const rows = [...table.tBodies[0].rows];
  const compare = document.getElementById("qv-compare");
  const ticked = () => rows.filter((row) => row.querySelector("input").checked);

  function update() {
    for (const row of rows) {
      row.hidden = filters.some(({ name, value }) => value && row.dataset[name] !== value);
    }
    for (const chart of document.querySelectorAll("figure[data-task]")) {
      chart.hidden = ![chart.dataset.task, ""].includes(form.elements.task.value);
    }
    const chosen = ticked();
    compare.disabled = chosen.length !== 2 || chosen[0].dataset.task !== chosen[1].dataset.task;
    const shown = rows.filter((row) => !row.hidden).length;
    const hint = compare.disabled ? " Tick two runs of one task." : "";
    document.getElementById("qv-ticked").textContent = `${shown} of ${rows.length} shown.${hint}`;
    remember(Object.fromEntries(filters.map(({ name, value }) => [name, value])));
  }

  function sortBy(heading) {
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    const key = (row) => row.cells[heading.cellIndex].dataset.sort ?? row.cells[heading.cellIndex].textContent;
    for (const other of table.tHead.rows[0].cells) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    table.tBodies[0].append(...[...rows].sort((one, other) => sign * key(one).localeCompare(key(other))));
  }

  for (const filter of filters) {
    const values = [...new Set(rows.map((row) => row.dataset[filter.name]))].sort();
    filter.append(...values.map((value) => new Option(value, value, false, value === query.get(filter.name))));
  }
  for (const heading of table.tHead.rows[0].cells) {
    heading.replaceChildren(element("button", { onclick: () => sortBy(heading) }, heading.textContent));
  }
  table.tHead.rows[0].prepend(element("td"));
  for (const row of rows) {
    row.prepend(element("td", {}, element("input", { type: "checkbox", ariaLabel: `Compare run ${row.dataset.run}` })));
  }
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const [newer, older] = ticked();
    location.href = `compare/index.html?a=${older.dataset.run}&b=${newer.dataset.run}`;
  });
  form.addEventListener("change", update);
  table.addEventListener("change", update);
  form.hidden = false;
  update();
})();
