// Presses go to the server one at a time, in their order. A verdict, a note and an Undo name what
// they act on, and are kept in the browser's storage until they are saved. So any tab on the study
// sends them, as often as it takes, and the history knows a repeat by its id.
window.gatescope ??= {};
window.dash_clientside ??= {};

((app) => {
  const STORED = "gatescope-press-";
  const UNCONFIRMED_MS = 60000;
  const own = new Map();
  const saved = [];
  let known, unended, sending, takeFields;

  // The study's last steps, as the server told them last.
  app.history = () => (known && known.viewed === app.view.study ? known : undefined);

  // An answer may have been overtaken by a later one, which has come since `before`.
  app.learn = (history, viewed, before) => {
    const now = app.history();
    if (history && viewed === app.view.study && (now === before || !(now?.length > history.length))) known = { ...history, viewed };
  };

  const isHere = (press) => press.study === app.history()?.study || (press.run === app.run() && press.view.study === app.view.study);
  const store = (press) => localStorage.setItem(STORED + press.id, JSON.stringify(press));
  const forget = (press) => localStorage.removeItem(STORED + press.id);
  const stored = () =>
    Object.entries(localStorage)
      .flatMap(([key, text]) => (key.startsWith(STORED) ? [JSON.parse(text)] : []))
      .filter(isHere);

  function line() {
    const others = stored().filter((press) => !press.refused && !own.has(press.id));
    return [...others, ...[...own.values()].map(({ press }) => press)].sort((one, other) => one.at - other.at);
  }

  app.isSending = () => line().length > 0;

  // The kept presses that a page drawn from a history of this length does not show yet.
  app.unshown = (length) => [...saved.filter((press) => press.length > length), ...line()].filter((press) => press.kept && isHere(press));

  // Gives a promise of the outcome. If the job took the action, that holds a promise of its `end`.
  app.press = (action, argument, kept) => {
    const at = Math.max(Date.now(), (line().at(-1)?.at ?? 0) + 1);
    const id = `${at}-${Math.random().toString(36).slice(2)}`;
    const press = { id, at, action, argument, kept, view: app.view, run: app.run(), study: app.history()?.study ?? "" };
    if (kept) store(press);
    unended = kept ? undefined : id;
    const outcome = new Promise((resolve) => own.set(id, { press, resolve }));
    app.sendPresses();
    return outcome;
  };

  // Undoes the step that is the last one now, counting those on their way, and gives it too.
  app.undo = (redo) => {
    const lists = { undo: [], redo: [], ...app.history() };
    for (const { id, kept } of app.unshown(Infinity)) {
      const step = { id, ...kept.step };
      lists.undo = lists.undo.filter((one) => one.id !== step.id);
      lists.redo = kept.step.id ? lists.redo.filter((one) => one.id !== step.id) : [];
      lists[kept.undoes ? "redo" : "undo"].push(step);
    }
    const step = lists[redo ? "redo" : "undo"].at(-1);
    // Only the server knows whether the press before this one makes a step.
    if (unended || !(step || app.history())) return { outcome: app.press("undo", { redo }) };
    if (!step) return { outcome: app.toast(`There is nothing to ${redo ? "redo" : "undo"}.`) };
    return { step, outcome: app.press("undo", { redo, step: step.id }, { words: redo ? "Redo" : "Undo", step, undoes: !redo }) };
  };

  app.sendPresses = async () => {
    showRefused();
    if (sending) return;
    sending = true;
    try {
      while (line().length && (await send(line()[0]))) if (!line().length) app.poll();
    } finally {
      sending = false;
    }
  };

  // Only a callback can read the fields.
  const readFields = () =>
    new Promise((resolve) => {
      takeFields = resolve;
      app.send("press", {});
    });

  // Says whether the press has left the line. One that has not is sent again after the next poll.
  async function send(press) {
    const { id, action, argument, kept, at } = press;
    const view = own.has(id) ? press.view : { ...press.view, study: app.view.study };
    const [before, fields] = [app.history(), kept ? {} : await readFields()];
    const asked = { id, action, argument: argument ?? null, view, fields, kept: Boolean(kept), age: (Date.now() - at) / 1000 };
    let outcome = await app.ask("/press", asked, AbortSignal.timeout(UNCONFIRMED_MS));
    if (outcome.lost && kept) return false;
    if (outcome.lost) outcome = { error: "gatescope has not confirmed this. Reload the page to see what was saved." };
    app.learn(outcome.history, view.study, before);
    const waiting = own.get(id);
    const end = (answer) => {
      if (unended === id) unended = undefined;
      if (kept) release(press, answer);
      // The page is drawn once for a run of keys, which leaves the server to save them.
      const more = kept && line().some((one) => one.kept && one.id !== id);
      app.conclude(waiting ? answer : { ...answer, view: {} }, view, !more);
      return answer;
    };
    if (outcome.awaited) {
      outcome.end = app.answerOf(outcome.awaited).then(end);
      if (kept) await outcome.end;
    } else end(outcome);
    own.delete(id);
    waiting?.resolve(outcome);
    return true;
  }

  function release(press, { error }) {
    if (error) store({ ...press, refused: error });
    else {
      forget(press);
      saved.push({ ...press, length: app.history()?.length });
    }
    showRefused();
  }

  // The next key's answer would hide a toast, so what was refused is listed until it is dismissed.
  function showRefused() {
    const list = document.getElementById("refused");
    const presses = stored().filter((press) => press.refused);
    const ids = presses.map(({ id }) => id).join();
    if (list.dataset.ids === ids) return;
    list.dataset.ids = ids;
    const choice = (label, act) => {
      const onclick = () => {
        act();
        app.sendPresses();
      };
      return app.element("button", { className: "link", onclick }, label);
    };
    const item = ({ refused, ...press }) => {
      const text = [app.element("b", {}, "Not saved: "), `${press.kept.words}. ${refused}`];
      return app.element("p", {}, ...text, choice("Try again", () => store(press)), choice("Dismiss", () => forget(press)));
    };
    list.replaceChildren(...presses.map(item));
  }

  dash_clientside.gatescope = {
    ...dash_clientside.gatescope,
    onPress() {
      const fields = dash_clientside.callback_context.states_list[0];
      takeFields?.(Object.fromEntries(fields.map(({ id, value = null }) => [id.field, value])));
    },
  };
})(window.gatescope);
