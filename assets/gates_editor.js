// The plot on which gates are moved and drawn. It lives beside its tile's content, so no redraw
// interrupts a drag. A shape that was moved is shown as it was left until the server has it too.
window.gatescope ??= {};
window.gatescope.gates ??= {};

((app, gates) => {
  const SIDE = 400;
  const BEYOND = 10; // pixels past the frame that the pointer counts for, to reach events piled up there
  const CLICK = 3; // A pointer that moves fewer pixels has clicked.
  const NUDGE_PAUSE_MS = 500;
  const NOTHING = "/"; // All events as a parent, and a histogram as the second axis.
  const TOOLS = {
    polygon: ["Polygon", "p", "Click each corner, then the first one again. Esc gives up."],
    rectangle: ["Rectangle", "r", "Drag from corner to corner."],
    ellipse: ["Ellipse", "e", "Drag across the ellipse. You can turn it afterwards."],
    range: ["Range", "g", "Drag from one end to the other."],
    quadrants: ["Quadrants", "q", "Click where the four parts meet."],
  };
  const HINTS = {
    polygon: "Drag the gate, a corner or an edge. Drag a ring to add a corner; double-click one to remove it.",
    other: "Drag the gate or one of its handles. Double-click a gate to gate within it.",
  };
  const { svg } = gates;
  const unsaved = new Map(); // by plot and gate: `{ shape, savedAt }`
  let plot, frame, ui, events, tool, draft, drag, nudge;

  const placeOf = (gate, on = plot) => JSON.stringify([on.sample, on.scales, gate]);
  const named = (gate) => plot.gates.find((one) => one.gate === gate);
  const shapeOf = (gate) => unsaved.get(placeOf(gate))?.shape ?? named(gate).shape;
  const selected = () => named(app.view.gate) ?? named(plot.selected?.gate);
  const groupOf = ({ gate, together }) => [gate, ...together.filter((other) => other !== gate)];
  const markers = () => ({ x: plot.axes[0].title, y: plot.axes[1]?.title ?? NOTHING });
  gates.plot = () => plot;
  // What tells the server which plot was drawn on.
  gates.onPlot = (on = plot) => ({ sample: on.sample, parent: on.parent, scales: on.scales, view: on.view });

  function build() {
    const { element } = app;
    const button = (label, key, argument) => {
      const made = element("button", { className: "button" }, label, element("kbd", {}, key.toUpperCase()));
      Object.assign(made.dataset, { command: "gateTool", argument: JSON.stringify(argument), key });
      return made;
    };
    const axis = (key, ariaLabel) =>
      element("select", {
        className: `axis ${key}`,
        ariaLabel,
        onchange: ({ target }) => {
          target.blur();
          app.setView({ x: ui.x.value, y: ui.y.value, parent: app.view.parent ?? plot.parent });
        },
      });
    const parts = Object.fromEntries(["events", "shapes", "labels", "handles"].map((name) => [name, svg("g", { class: name })]));
    const clipped = svg("svg", { width: SIDE, height: SIDE }, parts.events, parts.shapes);
    const ticks = svg("g");
    const canvas = svg("svg", { class: "canvas", viewBox: `-44 -12 ${SIDE + 58} ${SIDE + 34}`, role: "img" },
      svg("rect", { class: "frame", width: SIDE, height: SIDE }), ticks, clipped, parts.labels, parts.handles);
    const tools = Object.fromEntries(Object.entries(TOOLS).map(([name, [label, key]]) => [name, button(label, key, name)]));
    const [title, lineage, hint] = ["title", "lineage", "muted hint"].map((className) => element("div", { className }));
    const [x, y] = [axis("x", "Across"), axis("y", "Up")];
    const root = element("div", { className: "gate-editor" }, title, lineage,
      element("div", { className: "tools" }, ...Object.values(tools)), element("div", { className: "plot" }, y, canvas, x), hint);
    canvas.addEventListener("pointerdown", press);
    canvas.addEventListener("pointermove", hover);
    canvas.addEventListener("contextmenu", (event) => event.preventDefault());
    return { root, title, lineage, hint, tools, canvas, ticks, x, y, ...parts };
  }

  function leads(label, view, className = "link") {
    const made = app.element("button", { className }, label);
    made.dataset.view = JSON.stringify(view);
    return made;
  }

  gates.watch("plot", (tile, next) => {
    if (!next) {
      ui?.root.remove();
      giveUp();
      plot = null;
      return;
    }
    ui ??= build();
    if (!tile.contains(ui.root)) tile.querySelector(".body").prepend(ui.root);
    const other = !plot || ["sample", "parent", "scales"].some((key) => plot[key] !== next[key]);
    plot = next;
    frame = gates.frame(plot.axes, SIDE);
    if (other) giveUp();
    for (const [place, { savedAt }] of unsaved) if (savedAt <= plot.decisions) unsaved.delete(place);
    showFrame();
    loadEvents();
    show();
  });

  function showFrame() {
    const { element } = app;
    const step = (label, key, argument) => {
      const made = element("button", { className: "button", ariaLabel: `${argument < 0 ? "Previous" : "Next"} sample` }, label);
      Object.assign(made.dataset, { command: "nextSample", argument, key });
      return made;
    };
    const close = plot.selected ? [leads("Close", { sample: null, parent: null, x: null, y: null }, "button")] : [];
    ui.title.replaceChildren(element("h2", { title: plot.sample }, plot.sample), step("←", "ArrowLeft", -1), step("→", "ArrowRight", 1), ...close);
    ui.lineage.replaceChildren(
      ...plot.lineage.flatMap(([parent, name], k) => [k ? " › " : "", leads(name, { parent, x: null, y: null, gate: plot.lineage[k + 1]?.[0] ?? app.view.gate ?? null })]),
      element("span", { className: "muted" }, ` ${plot.events.toLocaleString("en")} events`),
    );
    for (const [key, more] of Object.entries({ x: [], y: [new Option("Histogram", NOTHING)] })) {
      const options = [...more, ...plot.markers.map((marker) => new Option(marker, marker))];
      // Replacing them would close the list under the user's hand.
      if (options.map((one) => one.value).join() !== [...ui[key].options].map((one) => one.value).join()) ui[key].replaceChildren(...options);
      ui[key].value = (app.view[key] !== plot.view[key] && app.view[key]) || markers()[key];
    }
    for (const [name, button] of Object.entries(ui.tools)) button.disabled = plot.axes.length < 2 && name !== "range";
    ui.canvas.ariaLabel = `${plot.lineage.at(-1)[1]} of ${plot.sample}, on ${plot.axes.map(({ title }) => title).join(" and ")}`;
    ui.events.replaceChildren(...gates.picture(plot, SIDE));
    ui.ticks.replaceChildren(...gates.ticks(plot.axes, frame));
  }

  async function loadEvents() {
    const { key, view } = plot;
    if (events?.key === key) return;
    const own = { key };
    events = own;
    ui.root.dataset.counts = false;
    const { value, error } = await app.feed("events", key, { ...view, page: "gates" });
    if (events !== own) return;
    if (!value) {
      events = null;
      if (!error) setTimeout(() => plot && loadEvents(), 500);
      return;
    }
    const numbers = (text) => {
      const letters = atob(text);
      const bytes = new Uint8Array(letters.length);
      for (let i = 0; i < bytes.length; i++) bytes[i] = letters.charCodeAt(i);
      return new Float32Array(bytes.buffer);
    };
    Object.assign(own, { columns: value.columns.map(numbers), weights: numbers(value.weights), counts: new WeakMap() });
    ui.root.dataset.counts = true;
    if (plot) show();
  }

  // A count from the preview is marked as one, until the saved gate's exact count takes its place.
  function sizeText(shape, exact) {
    if (exact !== undefined) return `${gates.percent(exact, plot.events)} · ${exact.toLocaleString("en")}`;
    if (!events?.columns) return "…";
    if (!events.counts.has(shape)) events.counts.set(shape, gates.count(shape, events));
    return `≈ ${sizeText(shape, events.counts.get(shape))}`;
  }

  function show() {
    const chosen = selected();
    const shown = plot.gates.map((one) => ({ ...one, shape: shapeOf(one.gate), look: one === chosen ? "selected" : "" }));
    const outlines = shown
      .toSorted((a, b) => gates.box(b.shape, frame).area - gates.box(a.shape, frame).area)
      .map(({ gate, shape, colour, look, proposed }) => {
        const classes = ["gate", look, shape.outside ? "outside" : "", proposed ? "proposed" : ""];
        return gates.polygon(shape, frame, { class: classes.join(" "), "data-gate": gate, color: colour });
      });
    const ghosts = plot.selected?.gate === chosen?.gate || !chosen ? plot.ghosts : [];
    const drafted = draft?.shapes ?? [];
    ui.shapes.replaceChildren(
      ...outlines,
      ...ghosts.map(({ shape }) => gates.polygon(shape, frame, { class: "ghost" })),
      ...drafted.map((shape) => gates.polygon(shape, frame, { class: "draft" })),
    );
    const labels = shown.map(({ gate, name, shape, count, look }) => ({
      shape,
      look,
      lines: [shape.outside ? `${name} (outside)` : name, sizeText(shape, unsaved.has(placeOf(gate)) ? undefined : count)],
    }));
    const enclosing = drafted.filter((shape) => shape.kind !== "polygon" || shape.vertices.length > 2);
    const fresh = enclosing.map((shape) => ({ shape, look: "selected", lines: [sizeText(shape)] }));
    ui.labels.replaceChildren(...gates.labels([...fresh, ...labels], frame));
    ui.handles.replaceChildren(...(tool ? draftHandles() : chosen ? handlesOf(chosen) : []));
    for (const [name, button] of Object.entries(ui.tools)) button.ariaPressed = name === tool;
    ui.canvas.classList.toggle("drawing", Boolean(tool));
    ui.root.ariaBusy = unsaved.size > 0;
    const usual = chosen ? HINTS[chosen.shape.kind] ?? HINTS.other : "";
    ui.hint.textContent = tool ? TOOLS[tool][2] : [...ghosts.map(({ label }) => `${label}.`), usual].join(" ");
  }

  function handlesOf(chosen) {
    const handles = gates.handles(groupOf(chosen).map(shapeOf), frame).sort((a, b) => Number(!b.at) - Number(!a.at));
    return handles.map((handle) => {
      const { look, at, line, cursor } = handle;
      const made = line ? svg("polyline", { points: gates.points(line) }) : svg("circle", { cx: at[0], cy: at[1], r: look === "add" ? 3 : 4.5 });
      made.setAttribute("class", look);
      made.style.cursor = cursor ?? "";
      return Object.assign(made, { handle });
    });
  }

  const draftHandles = () => (draft?.corners ?? []).map(([cx, cy]) => svg("circle", { class: "corner", cx, cy, r: 4.5 }));

  function pointer({ clientX, clientY }) {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(ui.canvas.getScreenCTM().inverse());
    return [x, y].map((v) => Math.min(Math.max(v, -BEYOND), SIDE + BEYOND));
  }
  const distance = (p, q) => Math.hypot(p[0] - q[0], p[1] - q[1]);

  // Elements are replaced as the pointer moves, so the browser sends them no double click.
  let lastPress = { time: 0 };
  function isSecondPress(event, at) {
    const again = event.timeStamp - lastPress.time < 400 && distance(at, lastPress.at) < CLICK;
    lastPress = { time: again ? 0 : event.timeStamp, at };
    return again;
  }

  function press(event) {
    if (draft?.finished) return;
    event.preventDefault();
    /** @type {HTMLElement} */ (document.activeElement).blur();
    const from = pointer(event);
    const twice = isSecondPress(event, from);
    if (tool) return event.button ? undefined : tool === "polygon" ? addCorner(from, twice) : span(from);
    const { handle } = event.target;
    const gate = handle ? selected() : named(event.target.dataset.gate);
    if (!gate) return;
    const group = groupOf(gate);
    const change = (shapes) => {
      hold(group, shapes);
      save(group);
    };
    if (handle?.without && (twice || event.button === 2)) return change(handle.without);
    if (event.button) return;
    if (twice && !handle) return app.setView({ gate: gate.gate, parent: gate.gate, x: null, y: null });
    if (gate !== selected()) app.setView({ gate: gate.gate, parent: plot.parent, ...markers() });
    const move = handle?.move ?? gates.wholeMove(group.map(shapeOf), frame);
    const before = group.map((name) => unsaved.get(placeOf(name)));
    follow(from, {
      moved: (at) => hold(group, move(at.map((v, d) => v - from[d]))),
      ended: () => save(group),
      clicked: () => handle?.look === "add" && change(move([0, 0])),
      cancelled: () => {
        for (const [k, name] of group.entries())
          if (before[k]) unsaved.set(placeOf(name), before[k]);
          else unsaved.delete(placeOf(name));
      },
    });
  }

  // Follows the pointer until it is released, wherever it goes.
  function follow(from, { moved, ended, clicked, cancelled }) {
    const stop = new AbortController();
    let far = false;
    const end = (last) => {
      stop.abort();
      drag = null;
      last();
      if (plot) show();
    };
    drag = { cancel: () => end(cancelled) };
    const on = (type, listener) => document.addEventListener(type, listener, { signal: stop.signal });
    on("pointermove", (event) => {
      far ||= distance(pointer(event), from) >= CLICK;
      if (!far) return;
      moved(pointer(event));
      show();
    });
    on("pointerup", () => end(far ? ended : clicked));
    on("pointercancel", drag.cancel);
  }

  function hold(group, shapes) {
    for (const [k, gate] of group.entries()) unsaved.set(placeOf(gate), { shape: shapes[k] });
    show();
  }

  async function save(group, on = plot) {
    const sent = group.map((gate) => [gate, unsaved.get(placeOf(gate, on))]);
    const shapes = Object.fromEntries(sent.map(([gate, { shape }]) => [gate, shape]));
    const answer = await app.press("move", { ...gates.onPlot(on), shapes });
    const { data } = (await answer.end) ?? answer;
    for (const [gate, entry] of sent) {
      entry.savedAt = data?.decisions ?? 0;
      if (entry.savedAt <= (plot?.decisions ?? Infinity) && unsaved.get(placeOf(gate, on)) === entry) unsaved.delete(placeOf(gate, on));
    }
    if (plot) show();
  }

  function span(from) {
    const moved = (at) => (draft = { shapes: gates.spanned(tool, from, at, frame) });
    const clicked = () => {
      if (tool !== "quadrants") return;
      moved(from);
      finish();
    };
    follow(from, { moved, ended: finish, clicked, cancelled: () => (draft = null) });
  }

  const polygonThrough = (corners) => [{ kind: "polygon", vertices: corners.map(frame.positions) }];

  function addCorner(at, twice) {
    const corners = draft?.corners ?? [];
    if (corners.length > 2 && (twice || distance(at, corners[0]) < 2 * CLICK + 2)) return closePolygon();
    if (!twice) draft = { corners: [...corners, at], shapes: polygonThrough([...corners, at]) };
    show();
  }

  function closePolygon() {
    draft.shapes = polygonThrough(draft.corners);
    finish();
  }

  function hover(event) {
    if (drag || draft?.finished) return;
    if (tool === "quadrants") draft = { shapes: gates.spanned(tool, null, pointer(event), frame) };
    else if (draft?.corners) draft.shapes = polygonThrough([...draft.corners, pointer(event)]);
    else return;
    show();
  }

  async function finish() {
    const own = Object.assign(draft, { finished: true });
    show();
    await gates.nameDrawing(plot, own.shapes);
    if (draft === own) giveUp();
    if (plot) show();
  }

  function giveUp() {
    drag?.cancel();
    saveNudge();
    tool = draft = null;
  }

  function nudgeBy(shift) {
    const group = groupOf(selected());
    if (String(nudge?.group) !== String(group)) saveNudge();
    clearTimeout(nudge?.timer);
    nudge = { group, on: plot, timer: setTimeout(saveNudge, NUDGE_PAUSE_MS) };
    hold(group, gates.wholeMove(group.map(shapeOf), frame)(shift));
  }

  function saveNudge() {
    if (!nudge) return;
    clearTimeout(nudge.timer);
    save(nudge.group, nudge.on);
    nudge = null;
  }

  const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
  document.addEventListener(
    "keydown",
    (event) => {
      if (app.view?.page !== "gates" || event.target.closest("input:not([type=checkbox]), select, dialog")) return;
      const { key, shiftKey } = event;
      if (!(shiftKey && ARROWS[key]) && key !== "Shift") saveNudge();
      if (!plot) return;
      if (key === "Escape" && (tool || drag)) giveUp();
      else if (key === "Enter" && draft?.corners?.length > 2) closePolygon();
      else if (key === "Backspace" && draft?.corners) {
        draft.corners.pop();
        draft.shapes = polygonThrough(draft.corners);
      } else if (shiftKey && ARROWS[key] && selected() && !drag) nudgeBy(ARROWS[key]);
      else return;
      event.preventDefault();
      event.stopImmediatePropagation();
      if (plot) show();
    },
    true,
  );
  document.addEventListener("pointerdown", saveNudge, true);
  document.addEventListener("gatescope:view", () => plot && show());

  app.commands = {
    ...app.commands,
    gateTool(name) {
      const again = tool === name;
      giveUp();
      tool = again ? null : name;
      show();
    },
  };
})(window.gatescope, window.gatescope.gates);
