// The view (page and selection) lives here and in the address. Tiles are redrawn when a key that
// they use changes; buttons, controls and figures change it.
window.gatescope ??= {};
window.dash_clientside ??= {};

((app) => {
  const SHARED = ["study", "sample", "gate", "other", "sigma", "without"];
  const controls = new Map();
  let serial = 0;
  let dragging = false;

  app.send = (id, data) => dash_clientside.set_props(id, { data: { ...data, serial: ++serial } });

  app.element = (tag, properties, ...children) => {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children);
    return made;
  };

  const pageLinks = () => [...document.querySelectorAll("a[data-page]")];

  function readAddress() {
    const page = location.pathname.slice(1);
    const known = pageLinks().some((a) => a.dataset.page === page);
    return { ...Object.fromEntries(new URLSearchParams(location.search)), page: known ? page : "overview" };
  }

  function address(/** @type {View} */ { page, ...rest }) {
    const query = new URLSearchParams(rest).toString();
    return `/${page}${query ? `?${query}` : ""}`;
  }

  const sharedPart = (view) => Object.fromEntries(Object.entries(view).filter(([key]) => SHARED.includes(key)));

  function showPage() {
    app.forgetTiles();
    app.send("page", { view: app.view });
    app.send("heading", { view: app.view });
    markMenu();
    window.scrollTo(0, 0);
  }

  function markMenu() {
    for (const tab of pageLinks()) {
      const current = (tab.dataset.tabs ?? tab.dataset.page).split(" ").includes(app.view.page);
      tab.setAttribute("href", address({ ...sharedPart(app.view), page: tab.dataset.page }));
      tab.ariaCurrent = current ? "page" : null;
      if (current) document.title = `${tab.firstChild.textContent} · gatescope`;
    }
  }

  const changedKeys = (old, view) => Object.keys({ ...old, ...view }).filter((key) => old[key] !== view[key]);

  // Each change is a step for the browser's Back button; all the changes of one drag are one step.
  app.setView = (changes, { dragged = false } = {}) => {
    const old = app.view;
    const otherStudy = "study" in changes && (changes.study || "") !== (old.study || "");
    const leaving = otherStudy || (changes.page && changes.page !== old.page);
    const view = otherStudy ? { page: old.page } : leaving ? sharedPart(old) : { ...old };
    for (const [key, value] of Object.entries(changes)) {
      if (value === null || String(value) === "") delete view[key];
      else view[key] = String(value);
    }
    if (!changedKeys(old, view).length) return;
    history[dragged && dragging ? "replaceState" : "pushState"](null, "", address(view));
    dragging = dragged;
    show(view);
  };

  function show(view, { travelled = false } = {}) {
    const old = app.view;
    const changed = changedKeys(old, view);
    app.view = view;
    document.dispatchEvent(new Event("gatescope:view"));
    if (changed.includes("page") || changed.includes("study")) return showPage();
    markMenu();
    if (changed.includes("without") || !old.sigma !== !view.sigma) app.send("heading", { view });
    // Only the server knows what a control shows when its key is gone, or no longer among its options.
    const unknown = changed.filter((key) => travelled || !(key in view));
    app.redraw((tile) => app.isOutdated(tile) || unknown.some((key) => controlsOf(key, tile).length));
    changed.forEach(followControls);
  }

  // A control's id holds its key, its first value and its steps; `value` is what it shows now.
  function control(id) {
    if (!controls.has(id.setup)) {
      const [value, steps] = JSON.parse(decodeURIComponent(id.setup.replace(/../g, "%$&")));
      controls.set(id.setup, { id, steps, value });
    }
    return controls.get(id.setup);
  }

  const controlsOf = (key, within = document.body) =>
    [...within.querySelectorAll(`[id^='{"control":"${CSS.escape(key)}"'][id$="}"]`)].map((element) => control(JSON.parse(element.id)));

  // Dash reports a value that was set here later, perhaps after the next has been set. Such values
  // are nobody's choice, until a person turns to a control again.
  const superseded = new Set();
  const valueKey = (id, value) => id.setup + JSON.stringify(value);
  for (const type of ["pointerdown", "input", "keydown"]) {
    const forget = ({ target }) => {
      if (type === "keydown" ? target.closest("input, [role=slider]") : !target.closest("[data-step]")) superseded.clear();
    };
    document.addEventListener(type, forget, true);
  }

  function followControls(key) {
    const wanted = app.view[key];
    if (wanted === undefined) return;
    for (const output of document.querySelectorAll("[data-shows]")) {
      if (output.dataset.shows === key && output.firstChild) output.firstChild.nodeValue = wanted;
    }
    for (const shown of controlsOf(key)) {
      const value = shown.steps.length ? shown.steps.findIndex((step) => Number(step) === Number(wanted)) : wanted;
      if (value === shown.value || value === -1 || Array.isArray(shown.value)) continue;
      superseded.add(valueKey(shown.id, shown.value));
      shown.value = value;
      dash_clientside.set_props(shown.id, { value });
    }
  }

  // Controls that were drawn for an earlier view catch up with the present one.
  app.catchUp = (drawnFor) =>
    Object.keys(app.view)
      .filter((key) => app.view[key] !== drawnFor[key])
      .forEach(followControls);

  function onControl() {
    /** @type {Record<string, unknown>} */
    const changes = {};
    let dragged = false;
    for (const { id, value = null } of dash_clientside.callback_context.inputs_list[0]) {
      const shown = control(id);
      if (JSON.stringify(value) === JSON.stringify(shown.value) || superseded.has(valueKey(id, value))) continue;
      shown.value = value;
      changes[id.control] = shown.steps.length ? shown.steps[value] : value;
      dragged ||= shown.steps.length > 0;
    }
    app.setView(changes, { dragged });
  }

  function step(button) {
    const samples = JSON.parse(button.dataset.samples);
    const shown = samples.includes(app.view.sample) ? app.view.sample : controlsOf("sample")[0]?.value;
    const place = samples.includes(shown) ? samples.indexOf(shown) + Number(button.dataset.step) : 0;
    app.setView({ sample: samples[(place + samples.length) % samples.length] });
  }

  document.addEventListener("click", (event) => {
    const target = event.target.closest("[data-view], [data-step], [data-image], [data-theme]");
    if (!target || (target.matches("[href]") && (event.ctrlKey || event.metaKey || event.shiftKey))) return;
    event.preventDefault();
    const data = target.dataset;
    if (data.view) app.setView(JSON.parse(data.view));
    else if (data.step) step(target);
    else if (data.image) app.saveImage(target.closest(".tile"), data.image);
    else app.toggleTheme();
  });

  document.addEventListener("pointerdown", () => (dragging = false), true);

  window.addEventListener("popstate", () => {
    dragging = false;
    if (changedKeys(app.view, readAddress()).length) show(readAddress(), { travelled: true });
  });

  window.dashAgGridFunctions = {
    ...window.dashAgGridFunctions,
    followCell({ event, data, colDef }) {
      if (event.type === "keydown" && event.key !== "Enter") return;
      if (data.view) app.setView({ ...data.view, ...colDef.context });
    },
  };

  dash_clientside.gatescope = {
    ...dash_clientside.gatescope,
    onControl: () => void (app.view && onControl()),
    start() {
      const begin = () => {
        if (!document.querySelector("nav a")) return setTimeout(begin, 10);
        app.view = readAddress();
        showPage();
        app.poll();
      };
      setTimeout(begin);
    },
  };
})(window.gatescope);
