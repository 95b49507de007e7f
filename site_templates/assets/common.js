// What every page has. These are plain scripts, because a page that is opened from disk may not load modules.
window.qverdict = {
  // Strings become text nodes, so text from a model or a reviewer is never read as markup.
  element(tag, properties = {}, ...children) {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children);
    return made;
  },

  // Keeps the page's state in its address, so that the link can be shared.
  remember(values) {
    const query = new URLSearchParams(Object.entries(values).filter(([, value]) => value)).toString();
    history.replaceState(null, "", `${location.pathname}${query && "?"}${query}${location.hash}`);
  },

  query: new URLSearchParams(location.search),
};

document.addEventListener("click", (event) => {
  const figure = event.target.closest("a.qv-figure");
  if (figure && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    const { alt } = figure.querySelector("img");
    const image = qverdict.element("img", { src: figure.href, alt });
    const close = qverdict.element("button", { type: "button" }, "Close");
    const dialog = qverdict.element("dialog", { className: "qv-enlarged", ariaLabel: alt }, image, close);
    dialog.addEventListener("click", () => dialog.close());
    dialog.addEventListener("close", () => dialog.remove());
    document.body.append(dialog);
    dialog.showModal();
  }
  const node = event.target.closest(".qv-map a, a.qv-tile");
  const row = node && document.getElementById(node.getAttribute("href").slice(1));
  if (row?.tagName === "DETAILS") {
    row.open = true;
  }
  const cell = event.target.closest(".qv-confusion a");
  if (cell) document.getElementById(cell.hash.slice(1)).closest("details").open = true;
});
