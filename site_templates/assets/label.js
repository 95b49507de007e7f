// The Label page: select figures, then give them a status.
(() => {
  const { basket, say } = qverdict;
  const part = (name) => document.getElementById(`qv-${name}`);
  const { figures, recorded } = JSON.parse(part("figures").textContent);
  const dock = part("dock");
  const buttons = [...dock.querySelectorAll("[data-status]")];
  const groups = [...document.querySelectorAll(".qv-group")];
  const tilesIn = (place) => [...place.querySelectorAll(".qv-pick")];
  const tiles = tilesIn(document);
  const boxOf = (tile) => tile.querySelector("input");
  const factsOf = (tile) => figures[tile.dataset.key];
  const selected = () => tiles.filter((tile) => boxOf(tile).checked);
  const unlabelled = (some) => some.filter((tile) => !tile.dataset.label);
  const counted = (number) => `${number} figure${number === 1 ? "" : "s"}`;
  let lastClicked = null;

  // What a group's button selects: those that still need a label, or all where none does.
  const wantedIn = (group) => (unlabelled(tilesIn(group)).length ? unlabelled(tilesIn(group)) : tilesIn(group));

  function showSelection() {
    const count = selected().length;
    for (const button of buttons) button.disabled = !count;
    for (const group of groups) {
      const wanted = wantedIn(group);
      const isWhole = wanted.every((tile) => boxOf(tile).checked);
      Object.assign(group.querySelector("h3 button"), { ariaPressed: isWhole, textContent: `Select ${wanted.length}` });
    }
    part("rest").textContent = count ? `Unselect ${count}` : `Select all ${unlabelled(tiles).length} left`;
    part("rest").hidden = !count && !unlabelled(tiles).length;
  }

  function select(some, isOn = true) {
    for (const tile of some) boxOf(tile).checked = isOn;
    showSelection();
  }

  // A tile stays where it is when it gets a label, so that nothing moves under the pointer.
  function refresh() {
    const retracted = basket.retractedIds();
    for (const tile of tiles) {
      const { status } = factsOf(tile).states.find(({ choice }) => !retracted.has(choice));
      const label = basket.newer(tile.dataset.key)?.status ?? status ?? "";
      const tone = label && (label === "SUCCESS" ? "good" : "bad");
      tile.dataset.label = label;
      tile.className = `qv-tile qv-pick qv-tone-${tone || "plain"}`;
      const textContent = `${tone === "good" ? "✓" : "✕"} ${label}`;
      Object.assign(tile.querySelector(".qv-given"), { textContent, hidden: !label });
    }
    for (const button of buttons) {
      button.querySelector("small").textContent = tiles.filter((t) => t.dataset.label === button.dataset.status).length;
    }
    const done = tiles.length - unlabelled(tiles).length;
    Object.assign(dock.querySelector("progress"), { max: tiles.length, value: done });
    part("progress").textContent = `${done} of ${tiles.length} labelled`;
    showSelection();
  }

  function label(status) {
    const chosen = selected();
    if (!chosen.length) return say("Select figures first.");
    select(chosen, false);
    const entryOf = (tile) => {
      const { figure, name, after } = factsOf(tile);
      return { about: tile.dataset.key, after, choice: { kind: "label", figure, name, status } };
    };
    basket.add(chosen.map(entryOf));
    return say(`Labelled ${counted(chosen.length)} as ${status}.`);
  }

  function undo() {
    const step = basket.lastStep();
    if (!step.length) return say("There is nothing to undo.");
    basket.retract(step.map((entry) => entry.choice.id));
    const again = tiles.filter((tile) => step.some((entry) => entry.about === tile.dataset.key));
    select(tiles, false);
    select(again);
    again[0]?.scrollIntoView({ block: "nearest" });
    return say(`Took back ${step[0].choice.status} from ${counted(step.length)}, now selected.`);
  }

  function selectNextGroup() {
    const at = groups.indexOf(selected().at(-1)?.closest(".qv-group"));
    const next = [...groups.slice(at + 1), ...groups].find((group) => unlabelled(tilesIn(group)).length);
    if (!next) return say("Every figure here has a label.");
    select(tiles, false);
    select(wantedIn(next));
    return next.scrollIntoView({ block: "start" });
  }

  const focused = () => document.activeElement.closest(".qv-pick");
  const move = (step) => () => boxOf(tiles[tiles.indexOf(focused()) + step] ?? focused() ?? tiles[0]).focus();
  const keys = {
    g: selectNextGroup,
    u: undo,
    e: () => (document.querySelector(".qv-pick:hover") ?? focused())?.querySelector(".qv-figure").click(),
    b: () => part("open-basket").click(),
    Escape: () => select(tiles, false),
    ArrowRight: move(1),
    ArrowLeft: move(-1),
  };
  for (const button of buttons) {
    button.addEventListener("click", () => label(button.dataset.status));
    if (button.dataset.key) keys[button.dataset.key] = () => label(button.dataset.status);
  }
  qverdict.onKeys(keys, { repeating: ["ArrowRight", "ArrowLeft"] });

  for (const tile of tiles) {
    boxOf(tile).addEventListener("click", (event) => {
      const isRange = event.shiftKey && lastClicked;
      const [from, to] = [tile, isRange ? lastClicked : tile].map((end) => tiles.indexOf(end)).sort((a, b) => a - b);
      // A range passes over what has a label, unless it starts or ends on such a figure.
      const between = tiles.slice(from, to + 1);
      const hasLabelledEnd = between[0].dataset.label || between.at(-1).dataset.label;
      select(hasLabelledEnd ? between : unlabelled(between), boxOf(tile).checked);
      lastClicked = tile;
    });
  }
  for (const group of groups) {
    const button = group.querySelector("h3 button");
    button.hidden = false;
    button.addEventListener("click", () => select(wantedIn(group), button.ariaPressed !== "true"));
  }
  part("rest").addEventListener("click", () => (selected().length ? select(tiles, false) : select(unlabelled(tiles))));
  part("undo").addEventListener("click", undo);

  dock.hidden = false;
  basket.onChange(refresh);
  basket.open(Object.entries(recorded));
})();
