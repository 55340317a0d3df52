// Buttons' actions, one at a time, and the background job's progress.
window.gatescope = window.gatescope || {};
window.dash_clientside = window.dash_clientside || {};

(function (app) {
  const LOST_MS = 20000;
  const presses = [];
  let awaited = [];
  let last = {};
  let timer, toastTimer, lostTimer;

  app.toast = function (text, isError) {
    const box = document.getElementById("toast");
    box.textContent = text;
    box.className = isError ? "shown error" : "shown";
    box.onclick = () => (box.className = "");
    clearTimeout(toastTimer);
    toastTimer = setTimeout(box.onclick, isError ? 20000 : 4000);
  };

  // Gives a promise of the outcome.
  app.press = (action, argument) =>
    new Promise((resolve) => {
      const id = `${Date.now()}-${Math.random()}`;
      presses.push({ action, argument, view: app.view, id, resolve });
      if (presses.length === 1) sendNext();
    });

  function sendNext() {
    clearTimeout(lostTimer);
    if (!presses.length) return;
    const { resolve, ...press } = presses[0];
    app.send("press", press);
    lostTimer = setTimeout(() => {
      presses.splice(0).forEach((lost) => lost.resolve({ error: "unconfirmed" }));
      app.toast("gatescope has not confirmed this. Reload the page to see what was saved.", true);
    }, 3 * LOST_MS);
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

  app.poll = function (delay = 0) {
    clearTimeout(timer);
    timer = setTimeout(() => {
      app.send("poll", { view: app.view, awaited });
      timer = setTimeout(() => {
        app.toast("gatescope does not answer. If it was stopped, start it again.", true);
        app.poll();
      }, LOST_MS);
    }, delay);
  };

  function timeLeft(seconds) {
    if (seconds == null) return "";
    return seconds < 90 ? `about ${Math.ceil(seconds)} s left` : `about ${Math.round(seconds / 60)} min left`;
  }

  function showJob(status) {
    const step = [status.stage || "Starting the analysis", status.sample, timeLeft(status.seconds_left)];
    const bar = document.getElementById("job-progress");
    document.getElementById("job").dataset.state = status.stopped ? "stopped" : status.busy ? "running" : "idle";
    document.getElementById("job-text").textContent = status.stopped || step.filter(Boolean).join(" · ");
    if (status.fraction) bar.value = status.fraction;
    else bar.removeAttribute("value");
  }

  dash_clientside.gatescope = {
    ...dash_clientside.gatescope,
    onOutcome(outcome) {
      if (!outcome || outcome.id !== presses[0]?.id) return;
      const pressed = presses.shift();
      if (outcome.awaited) {
        awaited.push(outcome.awaited);
        app.toast("Working on it. You can go on meanwhile.");
      } else conclude(outcome, pressed.view);
      pressed.resolve(outcome);
      sendNext();
      app.poll();
    },
    onStatus(status) {
      if (!status) return;
      showJob(status);
      if (status.start) app.send("job-start", { view: app.view });
      status.answers.forEach((answer, place) => {
        const wish = awaited.find(({ id }) => id === status.awaited[place].id);
        if (!wish || !(answer || status.stopped)) return;
        awaited = awaited.filter((other) => other !== wish);
        conclude(answer || { error: status.stopped }, wish.view);
      });
      if (last.revision && status.revision !== last.revision) redrawAll(false);
      else if (status.steps !== last.steps || status.stopped !== last.stopped || !(status.busy || status.stopped))
        app.redraw(app.isUnfinished);
      last = status;
      app.poll(status.busy ? 400 : 2000);
    },
  };
})(window.gatescope);
