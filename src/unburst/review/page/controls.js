// What the keys and the mouse do.

const LEAD_SECONDS = 0.7; // that are played before and after a detection
const NUDGES = 200; // across the view
const SPEEDS = [1, 0.5, 0.25, 2];
let chosenEdge = null; // that Shift and the arrows move

function refresh() {
  const labels = allLabels();
  drawWindow(standing(state.at).window);
  drawOthers(othersInFile(labels));
  for (const draw of [drawAbout, drawChoices, drawCounts, drawQueue, drawProgress]) draw(labels);
  if (!isRemembered) notify("This browser keeps nothing over a reload. Save before you leave.");
}

function changed() {
  remember();
  refresh();
}

function goTo(number, { quietly = false } = {}) {
  const { clip: clipNumber, view } = data.items[(state.at = number)];
  const clip = data.clips[clipNumber];
  if (!isListed(number)) onlyLabel = null;
  player.load(clip);
  drawClip(clip, view);
  show("playback", clip.pace);
  show("playing-hints", clip.pace);
  const factor = +Math.max(clip.pace, 1 / clip.pace).toFixed(1);
  $("pace").textContent = factor > 1 ? `${factor} times ${clip.pace > 1 ? "faster" : "slower"}` : "";
  changed();
  if (clip.video || clip.isPose) player.seek((shown.window.start + shown.window.end) / 2);
  if (state.autoplay && !(quietly && clip.sound)) play();
}

/** The listed items after the current one, or before it, going round at the ends. */
function following(direction) {
  const count = data.items.length;
  return data.items.map((_, n) => (state.at + direction * (n + 1) + count) % count).filter(isListed);
}

function goOn() {
  const isOpen = (number) => !state.answers[number];
  if (!following(1).some(isOpen)) onlyLabel = null;
  const next = following(1).find(isOpen);
  notify(next === undefined ? "All are checked. Press S to save." : "");
  if (next === undefined) changed();
  else goTo(next);
}

function narrowTo(label) {
  onlyLabel = data.items.some((item) => item.label === label) ? label : null;
  const listed = [...data.items.keys()].filter(isListed);
  goTo(listed.find((number) => !state.answers[number]) ?? listed[0]);
}

function accept(label = standing(state.at).label) {
  answer(state.at, { ...standing(state.at), verdict: "yes", label });
  goOn();
}

function reject() {
  const { label, window } = data.items[state.at];
  answer(state.at, { verdict: "no", label, window });
  goOn();
}

function undo() {
  notify("");
  if (state.history.length) goTo(takeBack());
}

function save() {
  if ($("save").disabled) return;
  const href = URL.createObjectURL(new Blob([manifest()], { type: "text/csv" }));
  // Each round gets its own name, and later ones sort last, where they correct the earlier.
  const now = new Date().toLocaleString("sv").replaceAll(":", "").replace(" ", "-");
  const download = `${data.name}-verdicts-${now}.csv`;
  Object.assign(make("a"), { href, download }).click();
  markSaved();
  notify(`Saved as ${download} among your downloads.
    Give it to “unburst train”, after the files that you trained on.`);
  changed();
}

function play({ alone = false } = {}) {
  const { clip, view, window } = shown;
  if (!clip.pace) return;
  const lead = alone ? 0 : LEAD_SECONDS * clip.pace;
  player.play(Math.max(window.start - lead, view.start), Math.min(window.end + lead, view.end));
}

function setSpeed(speed) {
  player.speed = speed;
  $("speed").textContent = `${speed}×`;
  if (player.run) play();
}

function chooseEdge(edge) {
  chosenEdge = edge;
  for (const grip of document.querySelectorAll("[data-edges]")) {
    grip.classList.toggle("chosen", grip.dataset.edges === edge);
  }
}

/** Shows the edge there, but inside the view and on its own side of the window. */
function moveEdge(edge, value) {
  const [axis, { view, window }] = [axisOf(edge), shown];
  const gap = extent(axis) / NUDGES;
  const kept =
    edge === axis.low
      ? clamp(value, view[axis.low], window[axis.high] - gap)
      : clamp(value, window[axis.low] + gap, view[axis.high]);
  drawWindow({ ...window, [edge]: +kept.toFixed(axis.area === "strip" ? 6 : 1) });
  chooseEdge(edge);
  if (axis.area === "strip") {
    player.stop();
    player.seek(shown.window[edge]);
  }
}

/** Whoever corrects a window has found an event in it. */
function keepWindow() {
  const now = standing(state.at);
  if (shown.window !== now.window) answer(state.at, { ...now, verdict: "yes", window: shown.window });
  changed();
}

function nudge(direction, pointer) {
  const movable = data.edges.filter((edge) => axisOf(edge).pointer === pointer);
  const edge = movable.includes(chosenEdge) ? chosenEdge : movable[0];
  if (!edge) return;
  moveEdge(edge, shown.window[edge] + (direction * extent(axisOf(edge))) / NUDGES);
  keepWindow();
}

function drag(grip, press) {
  const edges = grip.dataset.edges.split(" ");
  const offsets = edges.map((edge) => shown.window[edge] - pointedAt(axisOf(edge), press));
  chooseEdge(edges[0]);
  grip.setPointerCapture(press.pointerId);
  grip.onpointermove = (event) => {
    if (event.clientX === press.clientX && event.clientY === press.clientY) return;
    edges.forEach((edge, n) => moveEdge(edge, pointedAt(axisOf(edge), event) + offsets[n]));
  };
  grip.onlostpointercapture = () => {
    grip.onpointermove = null;
    keepWindow();
  };
}
