// Each panel has at most one request under way. When the answer comes it asks again if the view has
// moved on, so a dragged slider draws as often as the server can answer and always ends right.
window.gatescope = window.gatescope || {};
window.dash_clientside = window.dash_clientside || {};

(function (app) {
  const PATIENCE_MS = 15000;
  const FADE_MS = 600;
  let known = new Map();

  const about = (panel) => JSON.parse(panel.dataset.about);
  const mounted = () =>
    [...document.querySelectorAll("[data-panel]")].filter((p) => p.dataset.panel.startsWith(app.view.page + "/"));

  function memory(panel) {
    const name = panel.dataset.panel;
    if (!known.has(name)) known.set(name, { view: JSON.parse(panel.dataset.asked), since: Date.now() });
    return known.get(name);
  }

  // What is shown no longer fits the view; if that lasts, it fades.
  function markBusy(panel) {
    if (panel.ariaBusy === "true") return;
    panel.ariaBusy = "true";
    memory(panel).fading = setTimeout(() => panel.classList.add("late"), FADE_MS);
  }

  function ask(panel) {
    const own = memory(panel);
    own.waits = false;
    own.again = Date.now() - own.since < PATIENCE_MS;
    if (own.again) return;
    Object.assign(own, { view: app.view, since: Date.now() });
    markBusy(panel);
    const spinning = Boolean(panel.querySelector(".message .spinner"));
    app.send({ panel: panel.dataset.panel, kind: about(panel).kind, part: "asked" }, { view: app.view, spinning });
  }

  // When a whole page cannot answer, its reason is given once.
  function foldRepeats() {
    const seen = new Set();
    for (const panel of mounted()) {
      const text = panel.querySelector(".message").textContent;
      const stopped = panel.dataset.state === "message" || (panel.dataset.state === "waiting" && !panel.querySelector(".spinner"));
      const bare = !panel.classList.contains("card");
      const waitsWithOthers = bare && panel.dataset.state === "waiting" && !stopped;
      panel.hidden = waitsWithOthers || (stopped && seen.has(text));
      if (stopped) seen.add(text);
    }
  }

  app.forgetPanels = () => (known = new Map());
  app.isOutdated = (panel) => about(panel).uses.some((key) => memory(panel).view[key] !== app.view[key]);
  app.isUnfinished = (panel) => ["waiting", "partial"].includes(panel.dataset.state);
  app.isSteady = (panel) => about(panel).steady;

  // A page's leading figure is painted before the panels around it are asked for.
  app.redraw = function (which) {
    const due = mounted().filter(which);
    const leads = due.some((panel) => about(panel).leads && panel.dataset.state === "ready");
    for (const panel of due) {
      if (!leads || about(panel).leads) ask(panel);
      else markBusy(panel), (memory(panel).waits = true);
    }
  };

  function releaseWaiting() {
    if (mounted().some((panel) => about(panel).leads && memory(panel).since)) return;
    mounted().filter((panel) => memory(panel).waits).forEach(ask);
  }

  dash_clientside.gatescope = {
    ...dash_clientside.gatescope,
    onPanel() {
      const answers = dash_clientside.callback_context.inputs_list[0];
      for (const panel of app.view ? mounted() : []) {
        const own = memory(panel);
        const answer = answers.find(({ id }) => id.panel === panel.dataset.panel)?.value;
        if (!answer || answer.time === own.time) continue;
        const newlyWaiting = answer.state !== panel.dataset.state && answer.state !== "ready";
        Object.assign(own, { time: answer.time, since: 0 });
        panel.dataset.state = answer.state;
        panel.ariaBusy = "false";
        clearTimeout(own.fading);
        panel.classList.remove("late");
        if (about(panel).kind === "block") setTimeout(app.catchUp, 50, own.view);
        if (own.again || own.waits || app.isOutdated(panel)) ask(panel);
        if (newlyWaiting) app.poll();
        if (about(panel).leads) requestAnimationFrame(() => setTimeout(releaseWaiting, 60));
      }
      if (app.view) requestAnimationFrame(foldRepeats);
    },
  };
})(window.gatescope);
