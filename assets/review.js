// The Review page. The browser moves through the queue by itself, so each key names its gate when it
// is pressed, and the server is only told what to save.
window.gatescope ??= {};

((app) => {
  // N after a verdict means the gate just judged, until the next one has been on screen this long.
  const GLANCE_MS = 2000;
  const unconfirmed = new Map();
  let judged = null;
  let parsed = {};

  const card = () => document.querySelector("[data-queue]");
  const keyOf = (named) => JSON.stringify([named.sample, named.gate]);
  const current = (gate) => ({ ...gate, ...unconfirmed.get(keyOf(gate)) });

  function queue() {
    const text = card()?.dataset.queue ?? "[]";
    if (parsed.text !== text) parsed = { text, gates: JSON.parse(text) };
    return parsed.gates.map(current);
  }

  // The gate that the address names; without one, the gate that the server chose.
  function openGate(gates = queue()) {
    const named = gates.find((gate) => keyOf(gate) === keyOf(app.view));
    return named ?? gates.find((gate) => gate.drawn && app.isDrawn(card()));
  }

  const open = ({ sample, gate }) => app.setView({ sample, gate });

  // What is saved counts here at once, and until the page has been drawn with it.
  function save(action, gate, change) {
    const entry = { ...unconfirmed.get(keyOf(gate)), ...change, answered: false };
    unconfirmed.set(keyOf(gate), entry);
    return app.press(action, [gate.sample, gate.gate, ...Object.values(change)]).then((outcome) => {
      entry.answered = true;
      return outcome;
    });
  }

  // The next listed gate without a verdict; flagged ones that were passed come first.
  function nextWaiting(gates, from) {
    const place = gates.indexOf(from);
    const waiting = [...gates.slice(place + 1), ...gates.slice(0, place)].filter((gate) => gate.listed && !gate.verdict);
    return (from.flagged && waiting.find((gate) => gate.flagged)) || waiting[0];
  }

  function giveVerdict(verdict) {
    const gates = queue();
    const gate = openGate(gates);
    const next = (verdict && nextWaiting(gates, gate)) || gate;
    save("verdict", gate, { verdict });
    open(next);
    judged = next === gate ? null : { gate, next: keyOf(next), shownAt: null };
  }

  function move(step) {
    const gates = step > 0 ? queue() : queue().reverse();
    const next = gates.slice(gates.indexOf(openGate(gates)) + 1).find((gate) => gate.listed);
    if (next) open(next);
  }

  function noteChoices() {
    const recent = judged && (judged.shownAt === null || Date.now() - judged.shownAt < GLANCE_MS);
    const gates = judged ? [openGate(), current(judged.gate)] : [openGate()];
    return recent ? gates.reverse() : gates;
  }

  // The note is typed outside the tiles, where no redraw reaches it and no letter is a key.
  function writeNote() {
    const { element } = app;
    const input = element("input", { id: "note-text", autocomplete: "off" });
    const title = element("label", { htmlFor: input.id }, "Note");
    const other = element("button", { type: "button", className: "link", hidden: true });
    const cancel = element("button", { type: "button", className: "button", onclick: () => close(false) }, "Cancel");
    const buttons = element("div", { className: "row" }, element("button", { className: "button primary" }, "Save"), cancel, other);
    const form = element("form", {}, title, input, buttons);
    form.onsubmit = (event) => {
      event.preventDefault();
      close(true);
    };
    const dialog = element("dialog", { id: "note", oncancel: () => close(true) }, form);
    dialog.addEventListener("click", (event) => event.target === dialog && event.detail < 2 && close(true));
    let gates = [];

    function aim(choices) {
      const earlier = gates[0]?.note ?? "";
      const typed = input.value.startsWith(earlier) ? input.value.slice(earlier.length).trimStart() : input.value;
      gates = choices;
      input.value = gates[0].note ? `${gates[0].note} ${typed}` : typed;
      title.textContent = `Note on ${gates[0].name}`;
      other.hidden = gates.length < 2;
      other.textContent = `Put it on ${gates.at(-1).name} instead`;
    }

    function close(saving) {
      dialog.close();
      dialog.remove();
      if (!saving) return;
      const lost = () => app.toast(`This note was not saved: ${input.value}`, true);
      const send = () => {
        const note = input.value.trim();
        if (note !== gates[0].note) save("note", gates[0], { note }).then(({ error }) => error && lost());
        return true;
      };
      app.inTurn(() => gates.length, send).then((sent) => sent || lost());
    }

    other.onclick = () => {
      aim(gates.toReversed());
      input.focus();
    };
    document.body.appendChild(dialog).showModal();
    app.inTurn(openGate, () => aim(noteChoices()));
  }

  app.commands = {
    ...app.commands,
    verdict: (verdict) => app.inTurn(openGate, () => giveVerdict(verdict)),
    move: (step) => app.inTurn(openGate, () => move(step)),
    note: writeNote,
  };

  // The card always names the gate that a key would act on.
  function follow() {
    if (!card() && app.view?.page !== "review") {
      unconfirmed.clear();
      judged = null;
    }
    if (!card()) return;
    const gate = openGate();
    const text = gate?.drawn ? "" : gate ? `${gate.name}\n${gate.reason || "…"}` : "…";
    const coming = card().querySelector(".coming");
    if (coming.textContent !== text) coming.textContent = text;
    if (judged && judged.next !== keyOf(app.view)) judged = null;
    if (judged && gate?.drawn) judged.shownAt ??= Date.now();
    if (app.isDrawn(card())) for (const [key, { answered }] of unconfirmed) if (answered) unconfirmed.delete(key);
  }

  document.addEventListener("gatescope:view", follow);
  new MutationObserver(follow).observe(document.documentElement, {
    subtree: true,
    childList: true,
    attributeFilter: ["data-queue", "aria-busy"],
  });
})(window.gatescope);
