// Binds the keys and the buttons, and starts the store.

const SPEEDS = [1, 0.5, 0.25, 2];

const mainAxes = () => (viewer.axes.includes(TIME) ? [TIME] : viewer.axes);
const zoomBy = (factor) => viewer.file && viewer.zoom(mainAxes(), factor);
const togglePlaying = () => (playing.player?.run ? playing.player.stop() : play());

/** The arrows go through the list, but sideways they pan where there is no question. */
function onArrow(direction, side) {
  return ({ shiftKey }) => {
    if (shiftKey) return nudge(direction, side);
    const pans = side === "width" && state.step !== steps.check && viewer.axes.includes(TIME);
    return pans ? viewer.pan([TIME], [0.75 * direction]) : state.step.go(direction);
  };
}

function changeSpeed() {
  playing.speed = SPEEDS[(SPEEDS.indexOf(playing.speed) + 1) % SPEEDS.length];
  $("speed").textContent = `${playing.speed}×`;
  if (viewer.player.run) play();
}

function chooseNextEdge() {
  state.chosenEdge = data.edges[(data.edges.indexOf(state.chosenEdge) + 1) % data.edges.length];
  refresh();
}

const ANSWERS = {
  accept: () => answer("yes"),
  reject: () => answer("no"),
  unsure: () => answer("unsure"),
  nothing: () => answer("nothing"),
  "accept-rest": () => answerTheRest("yes"),
  "reject-rest": () => answerTheRest("no"),
  complete: () => state.step.complete(),
  audited: () => state.step.complete(),
};
const BUTTONS = {
  undo,
  delete: removeSelected,
  previous: () => state.step.go(-1),
  next: () => state.step.go(1),
  play: togglePlaying,
  speed: changeSpeed,
  "step-back": () => viewer.player.step(-1),
  "step-on": () => viewer.player.step(1),
  "zoom-in": () => zoomBy(1 / 2),
  "zoom-out": () => zoomBy(2),
  "zoom-all": () =>
    viewer.file &&
    viewer.moveTo(pick(viewer.file, viewer.axes.includes(TIME) ? ["start", "end"] : [])),
  "toggle-grid": toggleGrid,
};
// A key presses the first of its buttons that is in sight.
// prettier-ignore
const BUTTON_KEYS = {
  a: ["accept"], y: ["accept"], r: ["reject"], n: ["reject"], "?": ["unsure"], x: ["nothing"],
  enter: ["accept-rest", "audited"], c: ["complete", "audited"], g: ["toggle-grid"],
  u: ["undo"], s: ["save"], f: ["find-more"], delete: ["delete", "reject"], backspace: ["delete"],
  ",": ["step-back"], ".": ["step-on"], "+": ["zoom-in"], "=": ["zoom-in"], "-": ["zoom-out"],
  0: ["zoom-all"],
};
const KEYS = {
  l: () => $("new-label").focus(),
  e: chooseNextEdge,
  escape: () => select(null),
  " ": ({ shiftKey }) => (shiftKey ? play({ alone: true }) : togglePlaying()),
  arrowleft: onArrow(-1, "width"),
  arrowright: onArrow(1, "width"),
  arrowup: onArrow(-1, "height"),
  arrowdown: onArrow(1, "height"),
};
const WITH_CONTROL = { z: "u", s: "s" };
const REPEATING = /^(Arrow.*|[,.+=-])$/;

function actionOf({ key: typed, altKey, ctrlKey, metaKey, target }) {
  const key = ctrlKey || metaKey ? WITH_CONTROL[typed.toLowerCase()] : typed.toLowerCase();
  const isTyping = target.matches("select, input:not([type=checkbox])");
  const pressesTarget = (key === " " || key === "enter") && target.matches("a, button, input");
  if (altKey || isTyping || pressesTarget) return null;
  const button = BUTTON_KEYS[key]?.map($).find((each) => each.offsetParent);
  if (button) return () => button.click();
  if (!$("choosing").offsetParent) return null;
  const label = /^[1-9]$/.test(key) && labelsInUse()[key - 1];
  return label ? () => chooseLabel(label) : KEYS[key];
}

document.onkeydown = (event) => {
  const action = actionOf(event);
  if (!action) return;
  event.preventDefault();
  // Neither a key that is held down nor one in mid-drag may judge what nobody has seen.
  const isHeld = event.repeat && (state.saving || !REPEATING.test(event.key));
  if (!isHeld && !state.isPressed) action(event);
};

$("new-label").onkeydown = ({ key, target, isComposing }) => {
  if (isComposing || (key !== "Enter" && key !== "Escape")) return;
  const label = key === "Enter" && typedLabel();
  target.value = "";
  target.blur();
  if (label) chooseLabel(label);
  else if (state.draft) select(null);
};

// After a click, the keys must still work, and Space must not press that button again.
document.onclick = ({ target, detail }) => {
  if (detail) target.closest("button, [type=checkbox], [type=range]")?.blur();
};
for (const [id, action] of Object.entries(ANSWERS)) $(id).onclick = once(action);
for (const [id, action] of Object.entries(BUTTONS)) $(id).onclick = () => action();
for (const tab of $("steps").children) tab.onclick = () => enter(tab.dataset.step);

function changeDisplay() {
  display.contrast = $("contrast").valueAsNumber;
  display.low = Math.max(1000 * $("low").valueAsNumber || 0, 0);
  display.high =
    1000 * $("high").valueAsNumber > display.low ? 1000 * $("high").valueAsNumber : null;
  for (const each of [viewer, example, ...asking.tiles.map((tile) => tile.viewer)]) {
    if (each.file) each.moveTo(each.wanted);
  }
}
$("contrast").oninput = $("low").oninput = $("high").oninput = changeDisplay;
$("low").onkeydown =
  $("high").onkeydown =
  $("filter").onkeydown =
    ({ key, target }) => {
      if (key === "Enter" || key === "Escape") target.blur();
    };

// What the server refuses is told to the person. Only faults of the page reach the console too.
onunhandledrejection = (event) => {
  notify(event.reason.message, { isError: true });
  if (event.reason.constructor === Error) event.preventDefault();
};
document.title = $("title").textContent = data.title;
store.start();
