// What the mouse, the keys and the buttons do. As the last script, it also starts the store.

const LEAST_DRAG = 4; // pixels, below which it is a click with an unsteady hand
const LEAST_BAND = 16; // pixels, below which a mark in sound has no band
const NUDGES = 200; // across the view

const axesIn = (area) => viewer.axes.filter((axis) => axis.area === area);
const axisOf = (edge) => viewer.axes.find(({ low, high }) => edge === low || edge === high);
const movingAxes = (area) => axesIn(area).filter((axis) => axis !== BAND);

/** Returns the time, frequency or pixel under the pointer, under the name of each low edge. */
function pointedAt(area, { clientX, clientY }) {
  const { left, top, width, height } = viewer[area].getBoundingClientRect();
  const down = (clientY - top) / height;
  const shares = { left: (clientX - left) / width, top: down, bottom: 1 - down };
  const valueOn = (axis) => viewer.view[axis.low] + shares[axis.from] * extent(viewer.view, axis);
  return Object.fromEntries(axesIn(area).map((axis) => [axis.low, valueOn(axis)]));
}

function limitsOf(axis) {
  const { start, end, rate, size } = viewer.file;
  return { start: [start, end], low: [0, rate / 2], xmin: [0, size[0]], ymin: [0, size[1]] }[
    axis.low
  ];
}

/** Keeps a value inside the file, and rounds it to what the eye can tell. */
function tidied(axis, value) {
  const decimals = clamp(Math.ceil(3.3 - Math.log10(extent(viewer.view, axis))), 0, 7);
  const [least, most] = limitsOf(axis);
  return clamp(+value.toFixed(decimals), least, most);
}

/** Returns a shape with one edge moved, but not past its other edge. */
function withEdge(shape, edge, value) {
  const axis = axisOf(edge);
  const gap = extent(viewer.view, axis) / NUDGES;
  const isLow = edge === axis.low;
  const kept = isLow
    ? Math.min(value, shape[axis.high] - gap)
    : Math.max(value, shape[axis.low] + gap);
  if (axis === TIME) viewer.player.seek(kept);
  return { ...shape, [edge]: tidied(axis, kept) };
}

/** Follows a press until its release. `move` gets each position once it has become a drag. */
function follow(press, { move, drop, click }) {
  const area = press.currentTarget;
  area.setPointerCapture(press.pointerId);
  let isDrag = false;
  state.isPressed = true;
  area.onpointermove = (event) => {
    const distance = Math.hypot(event.clientX - press.clientX, event.clientY - press.clientY);
    if ((isDrag ||= distance >= LEAST_DRAG)) move(event);
  };
  area.onlostpointercapture = () => {
    area.onpointermove = null;
    state.isPressed = false;
    (isDrag ? drop : click)?.();
  };
}

function panning(area, press) {
  const [axes, held] = [movingAxes(area), pointedAt(area, press)];
  const move = (event) => {
    const now = pointedAt(area, event);
    const shareOn = (axis) => (held[axis.low] - now[axis.low]) / extent(viewer.view, axis);
    viewer.pan(axes, axes.map(shareOn));
  };
  return { move };
}

/** Drags these edges of the selected shape, or with none the whole shape. */
function reshaping(area, press, edges) {
  const [item, from] = [state.selected, pointedAt(area, press)];
  const shape = standing(item);
  let draft;
  const move = (event) => {
    const now = pointedAt(area, event);
    const shift = (axis) => now[axis.low] - from[axis.low];
    draft = { ...shape };
    for (const edge of edges) draft = withEdge(draft, edge, shape[edge] + shift(axisOf(edge)));
    for (const axis of edges.length ? [] : axesIn(area).filter(({ low }) => low in shape)) {
      const moved = edgesAround(
        axis,
        middle(shape, axis) + shift(axis),
        extent(shape, axis),
        limitsOf(axis),
      );
      for (const [edge, value] of Object.entries(moved)) draft[edge] = tidied(axis, value);
    }
    showDraft(draft, item);
  };
  return { move, drop: () => reshape(item, draft) };
}

function drawing(area, press) {
  const from = pointedAt(area, press);
  let draft;
  const move = (event) => {
    const now = pointedAt(area, event);
    const hasBand = Math.abs(event.clientY - press.clientY) >= LEAST_BAND;
    draft = { ...defaultWindow(), path: viewer.path, label: drawingLabel() };
    for (const axis of axesIn(area).filter((axis) => axis !== BAND || hasBand)) {
      const ends = [from, now].map((point) => tidied(axis, point[axis.low]));
      Object.assign(draft, { [axis.low]: Math.min(...ends), [axis.high]: Math.max(...ends) });
    }
    if (area === "strip" && viewer.hasMotion) viewer.player.seek(now.start);
    showDraft(draft, null);
  };
  return { move, drop: () => addMark(draft) };
}

/** A box in a video is drawn in either time or space. The other part starts from this. */
function defaultWindow() {
  if (!(data.edges.includes("start") && data.edges.includes("xmin"))) return {};
  const [[width, height], time] = [viewer.file.size, viewer.player.time];
  const box = { xmin: width / 4, ymin: height / 4, xmax: 0.75 * width, ymax: 0.75 * height };
  return { start: tidied(TIME, time), end: tidied(TIME, time + 1), ...box };
}

/** Returns the smallest shape under the pointer that can be selected. */
function shapeAt(area, { clientX, clientY }) {
  const hits = [...viewer[`${area}Shapes`].children]
    .filter((element) => element.shape.item && !element.matches(".absent"))
    .map((element) => [element.shape, element.getBoundingClientRect()])
    .filter(([, box]) => clientX >= box.left - 2 && clientX <= box.right + 2)
    .filter(([, box]) => clientY >= box.top && clientY <= box.bottom);
  return hits.sort(([, a], [, b]) => a.width * a.height - b.width * b.height)[0]?.[0];
}

function onPress(area, press) {
  if (!viewer.file) return;
  const canMark = data.edges.includes(axesIn(area)[0]?.low);
  if (press.button || press.altKey || !canMark) return follow(press, panning(area, press));
  const [edges, shape] = [press.target.dataset.edges?.split(" "), shapeAt(area, press)];
  const click = () => {
    if (edges) state.chosenEdge = edges[0];
    else if (area === "strip") playOrSeek(pointedAt(area, press).start);
    select(edges ? state.selected : shape?.item);
  };
  const isOnSelected = edges || shape?.hasGrips;
  if (isOnSelected && state.saving) return; // it is about to be replaced
  const drag = isOnSelected ? reshaping(area, press, edges ?? []) : drawing(area, press);
  follow(press, { ...drag, click });
}

/** Moves the cursor, and goes on playing from there if it was playing. */
function playOrSeek(time) {
  if (viewer.player.run) viewer.player.play(time, viewer.view.end);
  else viewer.player.seek(time);
}

/** The wheel zooms about the pointer. Sideways, or with Shift, it pans. */
function onWheel(area, event) {
  const axes = movingAxes(area);
  if (!axes.length || state.isPressed) return;
  event.preventDefault();
  const sideways = event.shiftKey ? event.deltaX + event.deltaY : event.deltaX;
  if (event.shiftKey || Math.abs(sideways) > Math.abs(event.deltaY)) {
    viewer.pan([axes[0]], [sideways / viewer[area].clientWidth]);
  } else {
    const speed = event.ctrlKey ? 0.01 : 0.002; // a pinch comes with Control, in small steps
    viewer.zoom(axes, Math.exp(clamp(speed * event.deltaY, -0.5, 0.5)), pointedAt(area, event));
  }
}

/** Moves the chosen edge, or else the first, of the selected shape that lies along this side. */
function nudge(direction, side) {
  const shape = state.selected && standing(state.selected);
  if (!shape || shape.isKnown || !viewer.isReady || state.saving) return;
  const edges = data.edges.filter((edge) => axisOf(edge)?.size === side);
  const edge = edges.includes(state.chosenEdge) ? state.chosenEdge : edges[0];
  if (!edge) return;
  state.chosenEdge = edge;
  const step = (direction * extent(viewer.view, axisOf(edge))) / NUDGES;
  reshape(state.selected, withEdge(shape, edge, shape[edge] + step));
}

for (const area of ["stage", "strip"]) {
  viewer[area].onpointerdown = (press) => onPress(area, press);
  viewer[area].oncontextmenu = (event) => event.preventDefault();
  viewer[area].addEventListener("wheel", (event) => onWheel(area, event), { passive: false });
}

viewer.ticks.onpointerdown = (press) => {
  const move = (event) => playOrSeek(pointedAt("strip", event).start);
  move(press);
  follow(press, { move });
};

viewer.overview.onpointerdown = (press) => {
  const move = ({ clientX }) => {
    const { left, width } = viewer.overview.getBoundingClientRect();
    const time = viewer.file.start + ((clientX - left) / width) * extent(viewer.file, TIME);
    viewer.pan([TIME], [viewer.shareOf(TIME, time) - 0.5]);
  };
  const drop = () => viewer.player.seek(middle(viewer.view, TIME));
  move(press);
  follow(press, { move, drop, click: drop });
};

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
