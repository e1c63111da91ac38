// What all steps share: selecting, drawing, relabelling and undoing, and the controls for these.
//
// A step has `enter()`, `draw()`, `go(direction)` to its next or previous item, and `reveal(edit)`
// to show what was undone. It may give `facts()` for `showWhen`.

const LEAD_SECONDS = 0.7; // that are played before and after an event
const MOST_CHOICES = 30;
const MOST_UNDONE = 2000;

const steps = {};
const viewer = new Viewer($("screen"));
const list = new List($("list"));
const state = {
  step: null,
  selected: null, // a mark or a question
  label: "", // for the next mark that is drawn
  draft: null, // {shape, item}: what is being dragged, saved or named, and what it replaces
  chosenEdge: null, // that Shift and the arrows move
  isPressed: false, // whether the mouse is down in the viewer
  saving: 0, // the number of edits on their way
};

async function enter(name) {
  playing.player?.stop();
  Object.assign(state, { step: steps[name], selected: null, draft: null });
  for (const tab of $("steps").children) tab.ariaCurrent = tab.dataset.step === name && "step";
  $("notices").querySelector(`[data-step=${name}]`)?.remove();
  refresh();
  await state.step.enter();
  refresh();
}

/** Draws all that depends on the marks. */
function refresh() {
  state.step.draw();
  drawControls();
  drawChoices();
  store.draw();
}

/** Keeps an edit. The screen shows it only afterwards. Returns whether it was kept. */
async function keep(edit, { isUndo = false } = {}) {
  const inverse = { ...inverseOf(edit), question: edit.question };
  state.saving++;
  store.draw();
  try {
    await store.change(edit);
    if (isUndo) marks.history.splice(marks.history.indexOf(edit), 1);
    else marks.history = [...marks.history.slice(1 - MOST_UNDONE), inverse];
    store.remember?.();
    return true;
  } catch (error) {
    notify(`That was not saved. ${error.message}`, { isError: true });
    return false;
  } finally {
    state.saving--;
    if (!state.isPressed) state.draft = null;
    refresh();
  }
}

async function undo() {
  const edit = marks.history.at(-1);
  if (!edit || state.saving || !(await keep(edit, { isUndo: true }))) return;
  state.selected = null;
  await state.step.reveal(edit);
  refresh();
}

function select(item) {
  state.selected = item ?? null;
  state.draft = null;
  state.step.onselect?.(item);
  refresh();
}

function showDraft(shape, item) {
  state.draft = { shape, item };
  state.step.draw();
}

const drawingLabel = () => typedLabel() || state.label;

/** A first mark waits for its label to be typed. */
async function addMark(shape) {
  const isEmpty = viewer.axes.some((axis) => extent(shape, axis) <= 0);
  if (isEmpty) return select(state.selected);
  if (!shape.label) {
    refresh();
    return $("new-label").focus();
  }
  state.label = shape.label;
  $("new-label").value = "";
  const mark = { ...shape, verdict: "yes" };
  if (!(await keep({ remove: [], add: [mark] }))) return;
  // A box in a video still needs its other part. Other marks must not take the next label.
  select("start" in mark && "xmin" in mark ? mark : null);
}

/** Gives a mark new edges or a new label. Whoever corrects a question has accepted it. */
async function reshape(item, shape) {
  if (item.key) return keep({ ...answerEdit(item, "yes", shape), question: item.key });
  if (await keep({ remove: [item], add: [shape] })) select(shape);
}

function removeSelected() {
  const item = state.selected;
  if (item?.key) return answer("no");
  if (!item || item.isKnown) return;
  state.selected = null;
  return keep({ remove: [item], add: [] }).then(() => select(null));
}

/** Names the mark that waits, or the selected one, or the whole file. It also names the next. */
function chooseLabel(label) {
  const item = state.selected;
  $("new-label").value = "";
  if (item?.key) return answer("yes", label);
  state.label = label;
  if (state.draft && !state.draft.shape.label) return addMark({ ...state.draft.shape, label });
  if (item && !item.isKnown) return reshape(item, { ...item, label, verdict: "yes" });
  if (!data.edges.length && viewer.path) return toggleClass(label);
  refresh();
}

function toggleClass(label) {
  const mark = { path: viewer.path, label, verdict: "yes" };
  const isSet = marks.own.get(placeOf(mark))?.verdict === "yes";
  return keep({ remove: isSet ? [mark] : [], add: isSet ? [] : [mark] });
}

/** Returns the labels that are in use, apart from the use in one mark. */
function labelsInUse(apartFrom) {
  const events = allEvents().filter((mark) => mark !== apartFrom);
  const used = new Set([...asking.labels, ...events.map((mark) => mark.label)]);
  if (state.label && !apartFrom) used.add(state.label);
  used.forEach(labelNumber);
  return marks.labels.filter((label) => used.has(label));
}

/** Returns the label that the typed text means. Spelled in another case, it is a known one. */
function typedLabel() {
  const label = $("new-label")
    .value.replace(/[\s\p{Cc}]+/gu, " ")
    .trim()
    .normalize("NFC");
  if (!label) return "";
  const others = labelsInUse(state.selected?.key ? answersTo(state.selected)[0] : state.selected);
  const twins = others.filter((known) => known.toLowerCase() === label.toLowerCase());
  return twins.length === 1 ? twins[0] : label;
}

/** Returns a file's shapes: its marks, these questions, and the selected item or its draft. */
function shapesIn(path, questions) {
  const { selected, draft, chosenEdge } = state;
  const shapeOf = (item, className) => ({ ...standing(item), item, className });
  const hidden = new Set(selected?.key ? [selected, ...answersTo(selected)] : [selected]);
  const isShown = (item) => data.edges.length && !hidden.has(item);
  const events = [...marksIn(path, "yes"), ...marksIn(path, "unsure")].filter(isShown);
  const shapes = [
    ...marksIn(path, "complete").map((mark) => ({
      ...mark,
      label: "",
      className: "complete",
      isRegion: true,
    })),
    ...questions.filter(isShown).map((question) => shapeOf(question, "open")),
    ...events.map((mark) => ({
      ...shapeOf(mark, mark.isKnown ? "known" : mark.verdict),
      item: asking.byKey.get(mark.answers ?? placeOf(mark)) ?? mark,
    })),
  ];
  if (selected?.path === path && data.edges.length) {
    const shape = shapeOf(selected, `selected ${standing(selected).verdict || "open"}`);
    const dragged = draft?.item === selected && draft.shape;
    shapes.push({ ...shape, ...dragged, hasGrips: !selected.isKnown, chosenEdge });
  }
  return draft && !draft.item ? [...shapes, { ...draft.shape, className: "selected" }] : shapes;
}

/** Plays the selected event, `alone` or with its context, or else onwards from the cursor. */
function play({ alone = false } = {}) {
  const { player, view, file } = viewer;
  if (!viewer.canPlay) return;
  const event = state.selected && standing(state.selected);
  if (!(event && "start" in event)) {
    const isOnView = player.time !== null && view.start <= player.time && player.time < view.end;
    return player.play(
      isOnView && player.time < file.end - 2 / file.rate ? player.time : view.start,
      file.end,
    );
  }
  const lead = alone ? 0 : Math.min(LEAD_SECONDS, extent(view, TIME) / 4);
  const [from, to] = [event.start - lead, event.end + lead];
  return player.play(Math.max(from, view.start), Math.min(to, view.end), {
    loops: viewer.hasMotion,
  });
}

function labelName(tag, label) {
  return Object.assign(colored(make(tag, "name", label), labelNumber(label)), { title: label });
}

function drawChoices() {
  const labels = labelsInUse();
  const { selected } = state;
  const classes = () => marksIn(viewer.path, "yes").map((mark) => mark.label);
  const current = selected
    ? [standing(selected).label]
    : data.edges.length
      ? [state.label]
      : classes();
  const looks = JSON.stringify([labels, current]);
  if (looks === $("choices").dataset.looks) return; // a button must not vanish under a click
  $("choices").dataset.looks = looks;
  const choices = labels.slice(0, MOST_CHOICES).map((label, n) => {
    const choice = make("button", current.includes(label) ? "current" : "");
    choice.append(labelName("span", label), ...(n < 9 ? [make("kbd", "", n + 1)] : []));
    choice.onclick = once(() => chooseLabel(label));
    return choice;
  });
  $("choices").replaceChildren(...choices);
  $("labels").replaceChildren(...labels.map((label) => new Option(label)));
}

/** The second click of a double click would fall on an item that nobody has seen. */
function once(action) {
  return (click) => click.detail > 1 || action();
}

/** Shows the controls that apply, and says where the viewer is. */
function drawControls() {
  const { selected, draft, step } = state;
  const { file } = viewer;
  const isNaming = Boolean(draft && !draft.shape.label && !state.isPressed);
  const isMark = Boolean(selected && !selected.key && !selected.isKnown);
  showWhen({
    [document.body.dataset.store]: true,
    [viewer.root.dataset.kind]: Boolean(file),
    plays: viewer.canPlay,
    moves: viewer.hasMotion,
    windows: data.edges.length > 0,
    classes: !data.edges.length,
    question: Boolean(selected?.key),
    ownMark: isMark,
    free: !selected?.key && !isMark && !isNaming,
    naming: isNaming,
    ...step.facts(),
  });
  $("undo").disabled = !marks.history.length;
  $("new-label").placeholder = labelsInUse().length ? "Another label (L)" : "Type a label (L)";
  $("file").textContent = store.nameOf(viewer.path ?? "");
  $("file").title = viewer.path;
  $("window").textContent = file ? placeText(selected ? standing(selected) : viewer.view) : "";
}

function placeText(window) {
  const { file } = viewer;
  const parts = [];
  if ("start" in window) {
    const [start, end] = [window.start, window.end].map(timeText);
    const date = file.origin === null ? "" : `${dateOf(file, window.start)} `;
    parts.push(`${date}${start} – ${end}${file.zone ? ` ${file.zone}` : ""}`);
  }
  const size = window === viewer.view ? file.size : [X, Y].map((axis) => extent(window, axis));
  if ("xmin" in window) parts.push(`${size.map(Math.round).join(" × ")} pixels`);
  return parts.join(", ");
}

function timeText(time) {
  const decimals = clamp(Math.ceil(2.5 - Math.log10(extent(viewer.view, TIME))), 0, 6);
  return clock(viewer.file, time, viewer.hasMotion ? Math.max(decimals, 2) : decimals);
}

viewer.onchange = () => state.step && refresh();
viewer.onmoment = () => {
  const { player, file } = viewer;
  const pace = player.reel?.pace ?? 1;
  const factor = +Math.max(pace, 1 / pace).toFixed(1);
  const frame =
    viewer.hasMotion && `frame ${Math.floor((player.time - file.start) * file.rate + 1e-3)}`;
  const parts = player.time === null ? [] : [timeText(player.time), frame];
  parts.push(factor > 1 && `${factor} times ${pace > 1 ? "faster" : "slower"}`);
  $("moment").textContent = parts.filter(Boolean).join(" · ");
  $("play").classList.toggle("running", Boolean(player.run));
};
