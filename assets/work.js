// Buttons' actions, one at a time, and the progress of the analysis, Dash's background callback.
window.gatescope ??= {};
window.dash_clientside ??= {};

((app) => {
  const UNCONFIRMED_MS = 60000;
  const STATUS_MS = 2000;
  const SILENT_MS = 10000; // Dash follows a call no further once one of its requests has failed.
  const presses = [];
  const awaited = new Map();
  let last = {};
  let heard = 0;
  let finished;
  let timer, toastTimer, lostTimer, polling, pollAgain;

  const run = () => document.getElementById("shell").dataset.run;

  app.toast = (text, isError) => {
    const box = document.getElementById("toast");
    box.textContent = text;
    box.className = isError ? "shown error" : "shown";
    box.onclick = () => (box.className = "");
    clearTimeout(toastTimer);
    toastTimer = setTimeout(box.onclick, isError ? 20000 : Math.max(4000, 60 * text.length));
  };

  // Gives a promise of the outcome. If the job took the action, that holds a promise of its `end`.
  app.press = (action, argument) =>
    new Promise((resolve) => {
      const id = `${Date.now()}-${Math.random()}`;
      presses.push({ action, argument, view: app.view, id, resolve });
      if (presses.length === 1) sendNext();
    });

  const post = (path, asked) => fetch(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(asked) });

  // Asks one of the page's feeds. Gives `{ value }`, `{ error }`, or `{}` if it is not ready yet.
  app.feed = async (name, argument, view = app.view) => {
    try {
      return await (await post("/feed", { name, argument, view })).json();
    } catch {
      return {}; // The next poll says why the server is silent.
    }
  };

  function sendNext() {
    clearTimeout(lostTimer);
    if (!presses.length) return;
    const { resolve, ...press } = presses[0];
    app.send("press", { ...press, run: run() });
    lostTimer = setTimeout(() => {
      for (const lost of presses.splice(0)) lost.resolve({ error: "unconfirmed" });
      app.toast("gatescope has not confirmed this. Reload the page to see what was saved.", true);
    }, UNCONFIRMED_MS);
  }

  function conclude(outcome, pressedOn) {
    if (outcome.error) return app.toast(outcome.error, true);
    if (outcome.message) app.toast(outcome.message);
    if (outcome.download) {
      const link = Object.assign(document.createElement("a"), { download: "" });
      const file = outcome.download.split("/").map(encodeURIComponent).join("/");
      link.href = `/download/${file}?${new URLSearchParams({ study: pressedOn.study || "" })}`;
      link.click();
    }
    if (pressedOn.page === app.view.page) app.setView(outcome.view);
    if (!outcome.download) redrawAll(true);
    last.revision = outcome.revision || last.revision;
  }

  function redrawAll(formsToo) {
    app.redraw((tile) => formsToo || !app.isSteady(tile));
    app.send("heading", { view: app.view });
  }

  // A tab that has lost its server says why, and takes no more input.
  const LOST = {
    down: "gatescope does not answer. If it was stopped, start it again. Your saved work is kept.",
    locked:
      "gatescope was started again, and its address has changed. Use the tab that it opened, or " +
      "the address that it printed. Your saved work is kept.",
    restarted: "gatescope was started again, perhaps on another study. Reload to go on. Your saved work is kept.",
  };

  function showLost(reason) {
    const dialog = /** @type {HTMLDialogElement} */ (document.getElementById("lost"));
    dialog.dataset.reason = reason;
    if (!reason) return dialog.close();
    dialog.firstChild.textContent = LOST[reason];
    dialog.querySelector("a").href = location.href;
    if (!dialog.open) dialog.showModal();
  }

  async function fetchStatus() {
    try {
      const response = await post("/status", { run: run(), view: app.view, awaited: [...awaited.keys()] });
      if (response.status === 403) return { lost: "locked" };
      const status = await response.json();
      return status.restarted ? { lost: "restarted" } : status;
    } catch {
      return { lost: "down" };
    }
  }

  app.poll = (delay = 0) => {
    pollAgain = polling;
    if (polling) return;
    clearTimeout(timer);
    timer = setTimeout(async () => {
      const study = app.view.study;
      polling = true;
      const status = await fetchStatus();
      polling = false;
      app.poll(pollAgain ? 0 : STATUS_MS);
      showLost(status.lost || "");
      if (!status.lost && study === app.view.study) onStatus(status);
    }, delay);
  };

  function timeLeft(seconds) {
    if (seconds == null) return "";
    return seconds < 90 ? `about ${Math.ceil(seconds)} s left` : `about ${Math.round(seconds / 60)} min left`;
  }

  // The bar in the header, and its copies in the tiles that wait.
  function showJob(state, step) {
    const job = document.getElementById("job");
    const words = [step.stage || "Starting the analysis", step.sample, timeLeft(step.seconds_left)];
    job.dataset.state = state;
    for (const place of [job, ...document.querySelectorAll(".job-step")]) {
      const bar = place.querySelector("progress");
      place.querySelector("span").textContent = step.stopped || words.filter(Boolean).join(" · ");
      if (step.fraction) bar.value = step.fraction;
      else bar.removeAttribute("value");
    }
  }

  const showRest = (status) => showJob(status.stopped ? "stopped" : "idle", status);

  // Starts the analysis, or attaches to it. Cancel shows with its first progress, when Dash knows the call.
  app.analyse = () => {
    if (Date.now() - heard < SILENT_MS) return;
    heard = Date.now();
    showJob("starting", {});
    app.send("analyse", {});
  };

  function onStatus(status) {
    if (status.busy) app.analyse();
    else if (Date.now() - heard > SILENT_MS) showRest(status);
    for (const [key, answer] of Object.entries(status.answers)) {
      const pressed = awaited.get(key);
      if (!pressed || !answer) continue;
      awaited.delete(key);
      conclude(answer, pressed.view);
      pressed.end(answer);
    }
    if (last.revision && status.revision !== last.revision) redrawAll(false);
    else if (status.stopped !== last.stopped || !(status.busy || status.stopped)) app.redraw(app.isUnfinished);
    last = status;
  }

  dash_clientside.gatescope = {
    ...dash_clientside.gatescope,
    onProgress(step) {
      if (!step || !heard) return;
      heard = Date.now();
      showJob("running", step);
      if (step.finished === finished) return void app.followJob(step.saved);
      finished = step.finished;
      app.redraw(app.isUnfinished);
      app.poll();
    },
    onAnalysed(result) {
      if (!result) return;
      heard = 0;
      showRest(result);
      app.redraw(app.isUnfinished);
      app.poll();
    },
    onOutcome(outcome) {
      if (!outcome || outcome.id !== presses[0]?.id) return;
      const pressed = presses.shift();
      if (outcome.restarted) showLost("restarted");
      else if (outcome.awaited) {
        outcome = { ...outcome, end: new Promise((end) => awaited.set(outcome.awaited, { view: pressed.view, end })) };
        app.analyse();
        app.toast("Working on it. You can go on meanwhile.");
      } else conclude(outcome, pressed.view);
      pressed.resolve(outcome);
      sendNext();
      app.poll();
    },
  };
})(window.gatescope);
