// Each tile has at most one request under way. When the answer comes it asks again if the view has
// moved on, so a dragged slider draws as often as the server can answer and always ends right.
window.gatescope ??= {};
window.dash_clientside ??= {};

((app) => {
  const PATIENCE_MS = 15000;
  const FADE_MS = 600;
  const REST = 4; // A tile that follows the job rests this many times as long as it took to draw.
  let known = new Map();

  const about = (tile) => JSON.parse(tile.dataset.about);
  const mounted = () =>
    [...document.querySelectorAll("[data-tile]")].filter((p) => p.dataset.tile.startsWith(`${app.view.page}/`));

  function memory(tile) {
    const name = tile.dataset.tile;
    if (!known.has(name)) known.set(name, { view: JSON.parse(tile.dataset.asked), since: Date.now() });
    return known.get(name);
  }

  // What is shown no longer fits the view; if that lasts, it fades.
  function markBusy(tile, fades = true) {
    if (tile.ariaBusy === "true") return;
    tile.ariaBusy = "true";
    if (fades) memory(tile).fading = setTimeout(() => tile.classList.add("late"), FADE_MS);
  }

  function ask(tile) {
    const own = memory(tile);
    own.waits = false;
    own.again = Date.now() - own.since < PATIENCE_MS;
    if (own.again) return;
    const again = app.isUnfinished(tile) && !app.isOutdated(tile);
    Object.assign(own, { view: app.view, since: Date.now(), behind: false });
    markBusy(tile, !again);
    const spinning = Boolean(tile.querySelector(".message .spinner"));
    app.send({ tile: tile.dataset.tile, kind: about(tile).kind, part: "asked" }, { view: app.view, spinning, again });
  }

  // When a whole page cannot answer, its reason is given once.
  function foldRepeats() {
    const seen = new Set();
    for (const tile of mounted()) {
      const text = tile.querySelector(".message").textContent;
      const stopped = tile.dataset.state === "message" || (tile.dataset.state === "waiting" && !tile.querySelector(".spinner"));
      const bare = !tile.matches(".card, .keeps:has(> .body > div > *)");
      const waitsWithOthers = bare && tile.dataset.state === "waiting" && !stopped;
      tile.hidden = waitsWithOthers || (stopped && seen.has(text));
      if (stopped) seen.add(text);
    }
  }

  app.forgetTiles = () => (known = new Map());
  app.isOutdated = (tile) => about(tile).uses.some((key) => memory(tile).view[key] !== app.view[key]);
  app.showsView = (tile) => about(tile).uses.every((key) => memory(tile).shown?.[key] === app.view[key]);
  app.isUnfinished = (tile) => ["waiting", "partial"].includes(tile.dataset.state);
  app.isSteady = (tile) => about(tile).steady;

  // The requests that a cut connection has swallowed are waited for no longer.
  app.giveUpOnTiles = () => {
    for (const own of known.values()) own.since = 0;
    if (!mounted().length) app.send("page", { view: app.view });
  };

  // A page's leading figure is painted before the tiles around it are asked for.
  app.redraw = (which) => {
    const due = mounted().filter(which);
    const leads = due.some((tile) => about(tile).leads && tile.dataset.state === "ready");
    for (const tile of due) {
      if (!leads || about(tile).leads) ask(tile);
      else {
        markBusy(tile);
        memory(tile).waits = true;
      }
    }
  };

  // A tile whose answer is under way may be finished by it, and is then not drawn once more.
  app.redrawUnfinished = () =>
    app.redraw((tile) => {
      const own = memory(tile);
      own.behind = Date.now() - own.since < PATIENCE_MS;
      return app.isUnfinished(tile) && !own.behind;
    });

  // Unfinished tiles show the job's results as they come, but leave it most of the processor.
  app.followJob = (saved) =>
    app.redraw((tile) => {
      const own = memory(tile);
      const due = app.isUnfinished(tile) && !own.since && own.saved !== saved && Date.now() > own.rested;
      if (due) own.saved = saved;
      return due;
    });

  function releaseWaiting() {
    if (mounted().some((tile) => about(tile).leads && memory(tile).since)) return;
    mounted().filter((tile) => memory(tile).waits).forEach(ask);
  }

  dash_clientside.gatescope = {
    ...dash_clientside.gatescope,
    onTile() {
      const answers = dash_clientside.callback_context.inputs_list[0];
      for (const tile of app.view ? mounted() : []) {
        const own = memory(tile);
        const answer = answers.find(({ id }) => id.tile === tile.dataset.tile)?.value;
        if (!answer || answer.time === own.time) continue;
        Object.assign(own, { time: answer.time, shown: own.view, since: 0, rested: Date.now() + REST * (Date.now() - (own.since || Date.now())) });
        tile.dataset.state = answer.state;
        tile.ariaBusy = "false";
        clearTimeout(own.fading);
        tile.classList.remove("late");
        if (about(tile).kind === "block") setTimeout(app.catchUp, 50, own.view);
        if (own.again || own.waits || app.isOutdated(tile) || (own.behind && app.isUnfinished(tile))) ask(tile);
        if (answer.queued) app.analyse();
        if (about(tile).leads) requestAnimationFrame(() => setTimeout(releaseWaiting, 60));
      }
      if (app.view) requestAnimationFrame(foldRepeats);
    },
  };
})(window.gatescope);
