// The list of runs: filtering it and its charts, sorting, and ticking two to compare.
// The address holds all of that, so Back and a shared link give the same page.
(() => {
  const table = document.getElementById("qv-runs");
  if (!table) return;
  const { element, remember, query } = qverdict;
  const form = document.getElementById("qv-filters");
  const filters = [...form.querySelectorAll("select")];
  const headings = [...table.tHead.rows[0].cells];
  const rows = [...table.tBodies[0].rows];
  const compare = document.getElementById("qv-compare");
  const tickOf = (row) => row.querySelector("input");
  const ticked = () => rows.filter((row) => tickOf(row).checked);
  // A run of the labelled figures may span several chips.
  const valuesOf = (row, name) => (name === "chip" ? row.dataset.chip.split(", ") : [row.dataset[name]]);
  let order = Number(query.get("sort")) || 0; // a column's number, negative for descending

  function update() {
    for (const row of rows) {
      row.hidden = filters.some(({ name, value }) => value && !valuesOf(row, name).includes(value));
      if (row.hidden) tickOf(row).checked = false;
    }
    const shown = new Set(rows.filter((row) => !row.hidden).map((row) => row.dataset.run));
    filterCharts(shown);
    const chosen = ticked();
    compare.disabled = chosen.length !== 2 || chosen[0].dataset.task !== chosen[1].dataset.task;
    const hint = compare.disabled ? " Tick two runs of one task." : "";
    document.getElementById("qv-ticked").textContent = `${shown.size} of ${rows.length} shown.${hint}`;
    remember({
      ...Object.fromEntries(filters.map(({ name, value }) => [name, value])),
      sort: order,
      ticked: chosen.map((row) => row.dataset.run).join(" "),
    });
  }

  function filterCharts(shown) {
    const isDrawn = (within) => within.querySelector("a:not([hidden])");
    for (const chart of document.querySelectorAll("figure[data-task]")) {
      for (const piece of chart.querySelectorAll("[data-runs]")) {
        piece.toggleAttribute("hidden", !piece.dataset.runs.split(" ").every((run) => shown.has(run)));
      }
      for (const series of chart.querySelectorAll("[data-series]")) {
        chart.querySelector(`[data-legend="${series.dataset.series}"]`).hidden = !isDrawn(series);
      }
      chart.hidden = !isDrawn(chart);
    }
  }

  function sort() {
    const heading = headings[Math.abs(order) - 1];
    if (!heading) return;
    const key = (row) => row.cells[heading.cellIndex].dataset.sort ?? row.cells[heading.cellIndex].textContent;
    for (const other of headings) other.ariaSort = null;
    heading.ariaSort = order > 0 ? "ascending" : "descending";
    table.tBodies[0].append(...[...rows].sort((one, other) => Math.sign(order) * key(one).localeCompare(key(other))));
  }

  for (const filter of filters) {
    const values = [...new Set(rows.flatMap((row) => valuesOf(row, filter.name)))].sort();
    filter.append(...values.map((value) => new Option(value, value, false, value === query.get(filter.name))));
  }
  headings.forEach((heading, at) => {
    const onclick = () => {
      order = order === at + 1 ? -order : at + 1;
      sort();
      update();
    };
    heading.replaceChildren(element("button", { onclick }, heading.textContent));
  });
  table.tHead.rows[0].prepend(element("td"));
  const wanted = (query.get("ticked") ?? "").split(" ");
  for (const row of rows) {
    const { run } = row.dataset;
    // A browser would put ticks back by their place, which sorting and a new run both change.
    const tick = {
      type: "checkbox",
      autocomplete: "off",
      checked: wanted.includes(run),
      ariaLabel: `Compare run ${run}`,
    };
    row.prepend(element("td", { className: "qv-tick" }, element("input", tick)));
  }
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const [newer, older] = ticked();
    location.href = `compare/index.html?a=${older.dataset.run}&b=${newer.dataset.run}`;
  });
  form.addEventListener("change", update);
  table.addEventListener("change", update);
  addEventListener("pageshow", update);
  form.hidden = false;
  sort();
  update();
})();
