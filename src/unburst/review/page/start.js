// Binds the keys and the buttons, and shows the item at which the person left off.

const BUTTONS = {
  accept: () => accept(),
  reject,
  undo,
  save,
  previous: () => goTo(following(-1)[0]),
  next: () => goTo(following(1)[0]),
  play: () => (player.run ? player.stop() : play()),
  speed: () => setSpeed(SPEEDS[(SPEEDS.indexOf(player.speed) + 1) % SPEEDS.length]),
  notice: () => notify(""),
};
const KEYS = {
  a: BUTTONS.accept,
  y: BUTTONS.accept,
  r: reject,
  n: reject,
  u: undo,
  s: save,
  l: () => $("new-label").focus(),
  e: () => chooseEdge(data.edges[(data.edges.indexOf(chosenEdge) + 1) % data.edges.length]),
  " ": (event) => (event.shiftKey ? play({ alone: true }) : BUTTONS.play()),
  arrowleft: (event) => (event.shiftKey ? nudge(-1, "clientX") : BUTTONS.previous()),
  arrowright: (event) => (event.shiftKey ? nudge(1, "clientX") : BUTTONS.next()),
  arrowup: (event) => (event.shiftKey ? nudge(-1, "clientY") : BUTTONS.previous()),
  arrowdown: (event) => (event.shiftKey ? nudge(1, "clientY") : BUTTONS.next()),
};
const KEYS_WITH_CONTROL = { z: undo, s: save };

function actionOf(event) {
  const key = event.key.toLowerCase();
  if (event.altKey || (key === " " && event.target.matches("button, input"))) return null;
  if (event.ctrlKey || event.metaKey) return KEYS_WITH_CONTROL[key];
  const label = /^[1-9]$/.test(key) && allLabels()[key - 1];
  return label ? () => accept(label) : KEYS[key];
}

document.onkeydown = (event) => {
  const action = event.target !== $("new-label") && actionOf(event);
  if (!action) return;
  event.preventDefault();
  // A key that is held down must not judge what nobody has seen.
  if (!event.repeat || event.key.startsWith("Arrow")) action(event);
};

$("new-label").onkeydown = ({ key, target, isComposing }) => {
  if (isComposing || (key !== "Enter" && key !== "Escape")) return;
  const label = meantLabel(target.value);
  target.value = "";
  target.blur();
  if (key === "Enter" && label) accept(label);
};

// After a click, Space must still play, and not press that button again.
document.onclick = ({ target, detail }) => {
  if (detail) target.closest("button, [type=checkbox]")?.blur();
};
for (const [id, action] of Object.entries(BUTTONS)) $(id).onclick = action;
queue.forEach((row, number) => (row.onclick = () => goTo(number)));
for (const grip of document.querySelectorAll("[data-edges]")) {
  grip.onpointerdown = (press) => drag(grip, press);
}
$("strip").onclick = (event) => {
  if (event.target.dataset.edges || !shown.clip.pace) return;
  player.play(pointedAt(AXES[0], event), shown.view.end);
};
$("autoplay").onchange = ({ target }) => {
  state.autoplay = target.checked;
  target.blur();
  remember();
};

// The same page in another tab must not overwrite these verdicts with older ones.
onstorage = ({ key }) => {
  if (key !== STORAGE_KEY) return;
  const { at } = state;
  recall();
  state.at = at;
  refresh();
};
onbeforeunload = (event) => {
  if (!isRemembered && !state.isSaved) event.preventDefault();
};

recall();
document.title = $("title").textContent = `Review of ${data.title}`;
$("left-out").textContent = data.leftOut;
show("left-out", data.leftOut);
$("queue").append(...queue);
$("autoplay").checked = state.autoplay;
setSpeed(1);
goTo(state.at, { quietly: true }); // a browser allows sound only after a key or a click
