// One gate in every sample. Only the cards in sight ask for their plots, so any number stays quick.
// The cards keep their places while gates are edited, until the user has them sorted again.
window.gatescope ??= {};
window.gatescope.gates ??= {};

((app, gates) => {
  const SIDE = 100;
  const BATCH = 6;
  const cards = new Map();
  const cardOf = new WeakMap();
  const ticked = new Set();
  let grid, ui, placed, lastTicked, loading;

  gates.chosen = () => [...ticked].filter((sample) => cards.has(sample));

  const sight = new IntersectionObserver(
    (entries) => {
      for (const { target, isIntersecting } of entries) cardOf.get(target).inSight = isIntersecting;
      load();
    },
    { rootMargin: "100px" },
  );

  function build() {
    const { element } = app;
    const link = (label, onclick) => element("button", { className: "link", onclick }, label);
    const parts = {
      title: element("h2"),
      sort: link("Sort again", () => place(grid.cards.map(({ sample }) => sample))),
      untick: link("", () => {
        ticked.clear();
        mark();
      }),
      list: element("ol", { className: "gate-cards" }),
    };
    // The grid narrows when a sample is opened beside it.
    new ResizeObserver(() => grid && bringIntoSight()).observe(parts.list);
    return { ...parts, root: element("div", { className: "gate-grid" }, element("div", { className: "head" }, parts.title, parts.untick, parts.sort), parts.list) };
  }

  function newCard(sample) {
    const { element } = app;
    const card = { sample, name: element("b", { title: sample }), size: element("span"), marks: element("span", { className: "marks" }) };
    card.plot = gates.svg("svg", { viewBox: `0 0 ${SIDE} ${SIDE}` });
    card.tick = element("input", { type: "checkbox", ariaLabel: `Tick ${sample}`, onclick: (event) => tick(sample, event) });
    card.open = element("button", { ariaLabel: `Open ${sample}` }, card.name, card.plot, card.size, card.marks);
    card.open.dataset.view = JSON.stringify({ sample, parent: null, x: null, y: null });
    card.element = element("li", {}, card.open, card.tick);
    cardOf.set(card.element, card);
    card.element.dataset.sample = sample;
    sight.observe(card.element);
    return card;
  }

  // With Shift, all from the one that was ticked last.
  function tick(sample, { target, shiftKey }) {
    const ends = [sample, shiftKey && cards.has(lastTicked) ? lastTicked : sample].map((name) => placed.indexOf(name));
    for (const name of placed.slice(Math.min(...ends), Math.max(...ends) + 1)) ticked[target.checked ? "add" : "delete"](name);
    lastTicked = sample;
    mark();
  }

  function forget(sample) {
    sight.unobserve(cards.get(sample).element);
    cards.delete(sample);
  }

  gates.watch("grid", (tile, next) => {
    if (!next) {
      ui?.root.remove();
      [...cards.keys()].forEach(forget);
      grid = null;
      return;
    }
    ui ??= build();
    if (!tile.contains(ui.root)) tile.querySelector(".body").prepend(ui.root);
    const old = grid;
    const order = next.cards.map(({ sample }) => sample);
    const present = new Set(order);
    const alike = old?.gate === next.gate && old.order === next.order && old.view.adapt === next.view.adapt && cards.size === order.length && order.every((sample) => cards.has(sample));
    grid = { ...next, everSorted: next.sorted || (alike && old.everSorted) };
    [...cards.keys()].filter((sample) => !present.has(sample)).forEach(forget);
    for (const about of next.cards) {
      if (!cards.has(about.sample)) cards.set(about.sample, newCard(about.sample));
      describe(cards.get(about.sample), about, alike);
    }
    ui.title.textContent = next.title;
    place(alike && old.everSorted ? placed : order);
    if (!alike) {
      ui.list.scrollTop = 0;
      bringIntoSight();
    }
    load();
  });

  function describe(card, about, alike) {
    // A card stays as it is while its proposal is made again.
    card.element.classList.toggle("pending", about.pending);
    if (about.pending && card.gate === grid.gate && card.drawn && card.saved === about.key[0]) return;
    const wanted = JSON.stringify([grid.gate, grid.axes, grid.colour, about.key]);
    // While the scores are computed again, those of the samples that did not change stand.
    const flag = !grid.scored && alike && card.wanted === wanted ? card.flag : about.flag;
    if (card.gate !== grid.gate) {
      card.plot.replaceChildren();
      card.drawn = null;
    }
    Object.assign(card, { wanted, flag, gate: grid.gate, saved: about.key[0], waits: !about.text });
    const shown = JSON.stringify([about, flag, grid.shared]);
    if (card.shown === shown) return;
    card.shown = shown;
    const marks = [...(flag ? [["⚑ flagged", "warning"]] : []), ...about.marks, ...(about.value ? [[about.value, "info"]] : [])];
    card.name.textContent = about.sample.slice(grid.shared);
    card.size.textContent = about.text || "…";
    card.open.title = flag || about.hint || "";
    card.marks.replaceChildren(...marks.map(([text, tone]) => app.element("span", { className: `badge ${tone}` }, text)));
  }

  function place(order) {
    if (order !== placed || ui.list.children.length !== order.length) ui.list.replaceChildren(...order.map((sample) => cards.get(sample).element));
    placed = order;
    ui.sort.hidden = !grid.sorted || grid.cards.every(({ sample }, k) => sample === order[k]);
    mark();
  }

  function mark() {
    for (const { sample, element, tick } of cards.values()) {
      element.classList.toggle("current", sample === app.view.sample);
      tick.checked = ticked.has(sample);
    }
    const n = gates.chosen().length;
    Object.assign(ui.untick, { hidden: !n, textContent: `Untick ${n}` });
  }

  function bringIntoSight() {
    const element = cards.get(app.view.sample)?.element;
    const { scrollTop, clientHeight } = ui.list;
    if (element && (element.offsetTop < scrollTop || element.offsetTop + element.offsetHeight > scrollTop + clientHeight))
      ui.list.scrollTop = element.offsetTop - (clientHeight - element.offsetHeight) / 2;
  }

  async function load() {
    if (loading || !grid) return;
    const due = placed.map((sample) => cards.get(sample)).filter((card) => card.inSight && card.drawn !== card.wanted && !card.waits).slice(0, BATCH);
    ui.root.ariaBusy = loading = due.length > 0;
    if (!loading) return;
    const [asked, wanted] = [grid, due.map((card) => card.wanted)];
    const { value, error } = await app.feed("cards", due.map(({ sample }) => sample), { ...asked.view, page: "gates" });
    if (value || error)
      due.forEach((card, k) => {
        if (card.wanted !== wanted[k]) return;
        card.drawn = wanted[k];
        draw(card, value?.[card.sample] ?? { reason: error }, asked);
      });
    setTimeout(() => {
      loading = false;
      load();
    }, value || error ? 0 : 400);
  }

  function draw(card, picture, { colour, markers }) {
    const note = (text, y) => gates.svg("text", { x: SIDE / 2, y, "text-anchor": "middle" }, text);
    if (!picture.axes) return card.plot.replaceChildren(gates.svg("title", {}, picture.reason ?? ""), note("cannot be plotted", SIDE / 2));
    const frame = gates.frame(picture.axes, SIDE);
    card.plot.replaceChildren(
      ...gates.picture(picture, SIDE),
      ...picture.others.map((shape) => gates.polygon(shape, frame, { class: "other" })),
      ...(picture.shape ? [gates.polygon(picture.shape, frame, { class: `gate selected ${picture.proposed ? "proposed" : ""}`, color: colour })] : []),
      ...(String(picture.markers) === String(markers) ? [] : [note(`on ${picture.markers.join(", ")}`, 9)]),
    );
  }

  document.addEventListener("gatescope:view", () => {
    if (!grid) return;
    mark();
    bringIntoSight();
  });

  app.commands = {
    ...app.commands,
    nextSample(step) {
      const order = grid ? placed : gates.plot().samples;
      const now = Math.max(order.indexOf(app.view.sample), 0);
      app.setView({ sample: order[(now + step + order.length) % order.length] });
    },
  };
})(window.gatescope, window.gatescope.gates);
