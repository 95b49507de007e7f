// Choosing any two runs of a task. A pair that Python rendered opens its own page.
(() => {
  const { element, remember, showJoined } = qverdict;
  const part = (name) => document.getElementById(`qv-${name}`);
  const pick = part("pick").elements;
  const runs = new Map([...part("all-runs").options].map((option) => [option.value, option]));
  const pages = new Map([...document.querySelectorAll("[data-pair]")].map((link) => [link.dataset.pair, link.href]));
  const received = new Map();
  qverdict.receive = (name, packed) => received.set(name, unpacked(packed));

  function unpacked(packed) {
    const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
    return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
  }

  async function load(name, address) {
    if (!received.has(name)) {
      await new Promise((onload, onerror) => {
        document.head.append(element("script", { src: `../${address}`, onload, onerror }));
      });
    }
    return received.get(name);
  }

  function offer(select, own, task) {
    const offered = [...runs.values()].filter((run) => !task || run.value === own || run.dataset.task === task);
    select.replaceChildren(
      select.options[0],
      ...offered.map((run) => new Option(run.textContent, run.value, false, run.value === own)),
    );
  }

  async function update(wanted) {
    const [a, b] = wanted.map((id) => (runs.has(id) ? id : ""));
    offer(pick.a, a, runs.get(b)?.dataset.task);
    offer(pick.b, b);
    let message = a && b ? "" : "Choose two runs of one task.";
    if (wanted.some((id) => id && !runs.has(id))) message = "A run in this link is not on the site. Choose another.";
    else if (!message && runs.get(a).dataset.task !== runs.get(b).dataset.task)
      message = "These runs are of different tasks. Choose two of one.";
    let digests;
    let maps;
    try {
      digests = message ? [] : await Promise.all([a, b].map((id) => load(id, `digests/${id}.js`)));
      maps = await Promise.all(digests.map(({ map }) => load(map, map)));
    } catch {
      message = "A run could not be loaded. The site may have been rebuilt, so reload the page.";
    }
    if (a !== pick.a.value || b !== pick.b.value) return;
    if (!message) showJoined(digests, maps);
    Object.assign(part("message"), { textContent: message, hidden: !message });
    part("joined").hidden = Boolean(message);
    part("pairs").hidden = !message;
  }

  const share = (a, b) => remember({ a, b, all: !part("only").checked && "1" });

  function choose(a, b) {
    if (pages.has(`${a} ${b}`)) return location.assign(pages.get(`${a} ${b}`));
    share(a, b);
    update([a, b]);
  }

  part("pick").addEventListener("change", () => choose(pick.a.value, pick.b.value));
  pick.swap.addEventListener("click", () => choose(pick.b.value, pick.a.value));
  part("only").addEventListener("change", () => share(pick.a.value, pick.b.value));
  part("pick").hidden = false;
  // This comes after Back too, so the choices are always those of the address.
  addEventListener("pageshow", () => {
    const query = new URLSearchParams(location.search);
    const wanted = [query.get("a"), query.get("b")];
    part("only").checked = !query.has("all");
    if (pages.has(wanted.join(" "))) location.replace(pages.get(wanted.join(" ")));
    else update(wanted);
  });
})();
