// Keys and presses of buttons. They do the same at any pace, however slow the server is:
// - a button's argument names what it acts on, and a double click or a held key is one press;
// - a key waits its turn until what it acts on has caught up with the keys before it;
// - on Review no key waits, since the browser knows what each acts on (`review.js`);
// - typing is never read as keys, even when its field is redrawn or taken away.
window.gatescope ??= {};

((app) => {
  const FIELDS = "input:not([readonly], [type=checkbox], [type=radio]), textarea";
  const TAKES_KEYS = `${FIELDS}, dialog, [aria-expanded=true]`;
  const TAKES_ARROWS = "[role=slider], [type=radio], .ag-root";
  const SAVES = "[data-action], #cancel, [data-command]:not([data-command=move])";
  const LOOK_MS = 25;
  const GIVE_UP_MS = 20000;
  const TYPING_PAUSE_MS = 1500;
  const unanswered = new Set();
  /** @type {Promise<unknown>} */
  let line = Promise.resolve();
  let inLine = 0;
  let givenUp = 0;
  let typing = null;

  app.isDrawn = (element) => !element.closest('[data-tile]:is([aria-busy="true"], [data-state="waiting"]:has(.spinner))');

  app.hasKeysWaiting = () => inLine > 0;

  const notReady = () => app.toast("A key was not carried out, because the page was not ready for it.", true);
  const takesTurns = () => app.view.page !== "review";

  // Runs `act` now if nothing is ahead of it and `isReady()`, or else as soon as that is so.
  // A key that gives up takes those behind it along, since they were meant to follow it.
  app.inTurn = (isReady, act) => {
    const due = () => !unanswered.size && isReady();
    if (!inLine && due()) return Promise.resolve(act());
    const [page, round] = [app.view.page, givenUp];
    const wait = async () => {
      let since = Date.now();
      // Twice in a row, since a tile's content follows its state by a moment.
      for (let seen = 0; seen < 2; seen = due() ? seen + 1 : 0) {
        if (unanswered.size) since = Date.now();
        if (round === givenUp && Date.now() - since > GIVE_UP_MS) givenUp += 1;
        if (round !== givenUp || app.view.page !== page) return notReady();
        await new Promise((later) => setTimeout(later, LOOK_MS));
      }
      return act();
    };
    inLine += 1;
    const turn = line.then(wait).finally(() => (inLine -= 1));
    line = turn.catch(() => {});
    return turn;
  };

  function holdKeys(name, outcome) {
    unanswered.add(name);
    Promise.resolve(outcome).then(() => unanswered.delete(name));
  }

  function undo(redo) {
    const { step, outcome } = app.undo(redo);
    holdKeys(Symbol(), outcome);
    if (step?.gate && !takesTurns()) app.setView({ sample: step.sample, gate: step.gate });
  }

  // By name: what a `data-command` button does. It takes its own turn, with `app.inTurn`.
  app.commands = { ...app.commands, undo: (redo) => (inLine && takesTurns() ? app.inTurn(() => true, () => undo(redo)) : undo(redo)) };

  document.addEventListener("click", (event) => {
    const button = event.target.closest("[data-action], [data-command]");
    if (!button) return;
    const { action, command, argument } = button.dataset;
    if (command) return void app.commands[command](JSON.parse(argument));
    const press = action + argument;
    if (!unanswered.has(press)) holdKeys(press, app.press(action, JSON.parse(argument)));
  });

  // The second half of a double click may fall on whatever has taken the button's place.
  let pressedButton = false;
  document.addEventListener(
    "click",
    (event) => {
      if (event.detail < 2) pressedButton = Boolean(event.target.closest(SAVES));
      else if (pressedButton) event.stopImmediatePropagation();
    },
    true,
  );

  const buttonFor = (key) => [...document.querySelectorAll("[data-key]")].find((button) => button.dataset.key === key);
  const allDrawn = () => [...document.querySelectorAll("[data-tile]:has(.button)")].every(app.isDrawn);

  function onKey(event, key = event.key.length === 1 ? event.key.toLowerCase() : event.key) {
    const button = buttonFor(key);
    if (!button && (allDrawn() || !/^[a-z]$/.test(key))) return;
    event.preventDefault();
    const data = button?.dataset ?? {};
    if (event.repeat && !data.step && (inLine || button?.matches(SAVES))) return;
    if (data.command) return button.click();
    if (!takesTurns()) return button && app.showsView(button.closest("[data-tile]")) ? button.click() : notReady();
    app.inTurn(() => data.step || allDrawn(), () => buttonFor(key)?.click());
  }

  document.addEventListener("keydown", (event) => {
    const { target, key } = event;
    if ((event.ctrlKey || event.metaKey) && key.toLowerCase() === "z" && !target.closest(`${FIELDS}, dialog`))
      return onKey(event, event.shiftKey ? "y" : "u");
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    if (target.closest(TAKES_KEYS) || (target.closest(TAKES_ARROWS) && !/^[a-z]$/i.test(key))) {
      if (key === "Escape" && !target.closest("dialog")) target.blur();
      // After the list of suggestions has had its turn.
      if (key === "Enter")
        setTimeout(() => {
          leaveList(target);
          target.closest(".submitting")?.querySelector("[data-action]").click();
        });
      if (key === "Enter" || key === "Escape") typing = null;
    } else if (typing && !typing.field.isConnected && Date.now() - typing.at < TYPING_PAUSE_MS) {
      typing.at = Date.now();
      event.preventDefault();
    } else onKey(event);
  });

  // A searchable list would keep the keyboard after a choice.
  const leaveList = (input) => input?.matches(`input[id^='{"control"']`) && input.blur();
  document.addEventListener("click", (event) => {
    if (event.target.closest("[role=option]")) setTimeout(() => leaveList(document.activeElement));
  });

  // A field that is drawn anew gets the keyboard back; `widgets.kept` gives it its text back.
  for (const type of /** @type {const} */ (["focusin", "input"]))
    document.addEventListener(type, (event) => {
      const target = /** @type {HTMLElement} */ (event.target);
      typing = target.matches(FIELDS) && target.closest("[data-tile]") ? { field: target, at: Date.now() } : null;
    });
  document.addEventListener("focusout", ({ target }) =>
    setTimeout(() => {
      if (target.isConnected && typing?.field === target) typing = null;
    }),
  );
  document.addEventListener("pointerdown", () => (typing = typing?.field.isConnected ? typing : null));
  new MutationObserver(() => {
    if (!typing || typing.field.isConnected) return;
    const { id, selectionStart, selectionEnd } = typing.field;
    const successor = id && /** @type {HTMLInputElement} */ (document.getElementById(id));
    successor?.focus?.();
    successor?.setSelectionRange?.(selectionStart, selectionEnd);
  }).observe(document.documentElement, { subtree: true, childList: true });
})(window.gatescope);
