// The server's answers and its status, and the progress of the analysis, Dash's background callback.
window.gatescope ??= {};
window.dash_clientside ??= {};

((app) => {
  const STATUS_MS = 2000;
  const SILENT_MS = 10000; // Dash follows a call no further once one of its requests has failed.
  const awaited = new Map();
  let last = {};
  let heard = 0;
  let finished;
  let timer, toastTimer, polling, pollAgain, wasLost;

  app.run = () => document.getElementById("shell").dataset.run;

  app.toast = (text, isError) => {
    const box = document.getElementById("toast");
    box.textContent = text;
    box.className = isError ? "shown error" : text && "shown";
    box.onclick = () => (box.className = "");
    clearTimeout(toastTimer);
    toastTimer = setTimeout(box.onclick, isError ? 20000 : Math.max(4000, 60 * text.length));
  };

  // Gives the server's answer, or why it is `lost`.
  app.ask = async (path, asked, signal) => {
    const body = JSON.stringify({ ...asked, run: app.run() });
    try {
      const response = await fetch(path, { method: "POST", headers: { "Content-Type": "application/json" }, body, signal });
      return response.status === 403 ? { lost: "locked" } : await response.json();
    } catch {
      wasLost = true;
      return { lost: "down" };
    }
  };

  // Asks one of the page's feeds. Gives a `value`, an `error`, or neither if it is not ready yet.
  app.feed = (name, argument, view = app.view) => app.ask("/feed", { name, argument, view });

  // The outcome of an action that the job has taken.
  app.answerOf = (key) => {
    app.analyse();
    app.toast("Working on it. You can go on meanwhile.");
    app.poll();
    return new Promise((end) => awaited.set(key, end));
  };

  app.conclude = (outcome, pressedOn, redraws) => {
    if (outcome.error) return app.toast(outcome.error, true);
    app.toast(outcome.message ?? "");
    if (outcome.download) {
      const link = Object.assign(document.createElement("a"), { download: "" });
      const file = outcome.download.split("/").map(encodeURIComponent).join("/");
      link.href = `/download/${file}?${new URLSearchParams({ study: pressedOn.study || "" })}`;
      link.click();
    }
    if (pressedOn.page === app.view.page) app.setView(outcome.view);
    if (!redraws) return;
    if (!outcome.download) redrawAll(true);
    last.revision = outcome.revision || last.revision;
  };

  function redrawAll(formsToo) {
    app.redraw((tile) => formsToo || !app.isSteady(tile));
    app.send("heading", { view: app.view });
  }

  // A tab that has lost its server says why, and takes no more input but Review's keys, which are kept.
  const LOST = {
    down: "gatescope does not answer. If it was stopped, start it again. Your saved work is kept, and verdicts and notes wait in this browser.",
    locked:
      "gatescope was started again, and its address has changed. Use the tab that it opened, or " +
      "the address that it printed. Your saved work is kept.",
    restarted: "gatescope was started again, perhaps on another study. Reload to go on. Your saved work is kept.",
  };

  function showLost(reason) {
    const dialog = /** @type {HTMLDialogElement} */ (document.getElementById("lost"));
    const blocks = reason !== "down" || app.view.page !== "review";
    dialog.dataset.reason = reason;
    if (!reason || blocks !== dialog.matches(":modal")) dialog.close();
    if (!reason) return;
    dialog.firstChild.textContent = LOST[reason];
    dialog.querySelector("a").href = location.href;
    if (blocks && !dialog.open) dialog.showModal();
    dialog.open = true;
  }

  app.poll = (delay = 0) => {
    pollAgain = polling;
    if (polling) return;
    clearTimeout(timer);
    timer = setTimeout(async () => {
      const [study, before] = [app.view.study, app.history()];
      polling = true;
      const status = await app.ask("/status", { view: app.view, awaited: [...awaited.keys()] });
      polling = false;
      app.poll(pollAgain ? 0 : STATUS_MS);
      showLost(status.lost || "");
      if (status.lost || study !== app.view.study) return;
      app.learn(status.history, study, before);
      onStatus(status);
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
      if (!answer) continue;
      awaited.get(key)?.(answer);
      awaited.delete(key);
    }
    app.sendPresses();
    if (!wasLost && app.unshown(Infinity).length) status.revision = last.revision; // The last key redraws.
    if (wasLost) app.giveUpOnTiles();
    if (wasLost || (last.revision && status.revision !== last.revision)) redrawAll(false);
    else if (status.stopped !== last.stopped || !(status.busy || status.stopped)) app.redrawUnfinished();
    last = status;
    wasLost = false;
  }

  dash_clientside.gatescope = {
    ...dash_clientside.gatescope,
    onProgress(step) {
      if (!step || !heard) return;
      heard = Date.now();
      showJob("running", step);
      if (step.finished === finished) return void app.followJob(step.saved);
      finished = step.finished;
      app.redrawUnfinished();
      app.poll();
    },
    onAnalysed(result) {
      if (!result) return;
      heard = 0;
      showRest(result);
      app.redrawUnfinished();
      app.poll();
    },
  };
})(window.gatescope);
