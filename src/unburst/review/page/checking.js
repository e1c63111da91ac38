// The step Check: the model's detections as questions, one at a time or in a grid.

const TILES = 12;
const SMALL_BOX = 1 / 40; // of a photo, below which the view closes in on a box
const CLOSE_UP = 8; // in boxes

const asking = {
  questions: [],
  byKey: new Map(),
  byPath: new Map(),
  examples: [], // a known event of each label
  labels: [],
  threshold: 0,
  current: null,
  onlyLabel: null, // if the queue is narrowed to one
  isGrid: false,
  tiles: [], // {question, element, viewer}
};
const example = new Viewer($("example-screen"), { small: true });

const isOpen = (question) => !verdictOf(question);
const isNearMiss = ({ score }) => score !== null && score < asking.threshold;
const isListed = ({ label }) => asking.onlyLabel === null || label === asking.onlyLabel;
const scoreText = (score) => String(+score.toPrecision(3));

/** Takes the questions of a search. The boxes found in one photo are asked about in a row. */
function setQuestions({ questions: given, examples, threshold, labels = [], leftOut }) {
  const byKey = new Map(prepared(given).map((question) => [question.key, question]));
  const byPath = groupBy([...byKey.values()], (question) => question.path);
  labels = [...new Set([...labels, ...given.map((question) => question.label).sort()])];
  Object.assign(asking, { byKey, byPath, examples, threshold, labels });
  const groupOf = (each) => (data.edges[0] === "xmin" && !isNearMiss(each) ? each.path : each);
  asking.questions = [...groupBy([...byKey.values()], groupOf).values()].flat();
  asking.current = byKey.get(asking.current?.key) ?? null;
  if (state.selected?.key) state.selected = byKey.get(state.selected.key) ?? null;
  $("left-out").textContent = leftOut;
}

/** Returns a file's detections that are still open. Near misses would only clutter. */
function suggestionsIn(path) {
  return (asking.byPath.get(path) ?? []).filter((each) => !isNearMiss(each) && isOpen(each));
}

/** Returns the part of a file around an item. In a photo, that is `boxes` times as wide as it. */
function viewAround(item, boxes) {
  if (item.view) return item.view;
  if ("start" in item) return { start: 2 * item.start - item.end, end: 2 * item.end - item.start };
  if (!("xmin" in item && boxes)) return {};
  const free = [-Infinity, Infinity];
  const edgesOn = (axis) => edgesAround(axis, middle(item, axis), boxes * extent(item, axis), free);
  return { ...edgesOn(X), ...edgesOn(Y) };
}

/** Shows an item in a small viewer. */
async function showSmall(small, item) {
  const time = "start" in item ? middle(item, TIME) : null;
  await small.show(item.path, viewAround(item, 1.6), time);
  small.setShapes(data.edges.length ? [{ ...item, className: "selected" }] : []);
  small.root.onclick = () => {
    const { start, end } = "start" in item ? item : small.view;
    if (small.player.run) small.player.stop();
    else if (small.canPlay) small.player.play(start, end, { loops: small.hasMotion });
  };
}

async function ask(question, { quietly = false } = {}) {
  if (question && !isListed(question)) asking.onlyLabel = null;
  const earlier = asking.current;
  asking.current = state.selected = question ?? null;
  state.draft = null;
  store.remember?.();
  if (!question || asking.isGrid) return refresh();
  state.label = standing(question).label;
  const time = "start" in question ? middle(standing(question), TIME) : null;
  const isPhoto = data.edges[0] === "xmin";
  const staysInPhoto = isPhoto && earlier !== question && earlier?.path === question.path;
  const isInSight =
    staysInPhoto && viewer.path === question.path && shareIn(question, viewer.view) > 0.9;
  const shown = viewer.show(question.path, isInSight ? viewer.wanted : viewAround(question), time);
  refresh();
  if (!(await shown) || state.step !== steps.check) return;
  const side = Math.max(extent(question, X), extent(question, Y));
  if (isPhoto && side < SMALL_BOX * Math.max(...viewer.file.size) && !isInSight) {
    viewer.moveTo(viewAround(question, CLOSE_UP));
  }
  if ($("autoplay").checked && !(quietly && viewer.file.kind === "sound")) play();
  const next = following(1).find(isOpen);
  if (next?.view) store.expect?.(next);
}

/** Returns the listed questions after the current one, or before it, going round at the ends. */
function following(direction) {
  const { questions, current } = asking;
  const at = questions.indexOf(current);
  const turned = [...questions.slice(at + 1), ...questions.slice(0, Math.max(at, 0))];
  return (direction > 0 ? turned : turned.reverse()).filter(isListed);
}

function goOn() {
  if (!following(1).some(isOpen)) asking.onlyLabel = null;
  const next = following(1).find(isOpen);
  if (next) return ask(next);
  viewer.player.stop();
  mention(store.doneText);
}

/** Whether an answer now would be about what the person is looking at. */
function canAnswer() {
  return !state.saving && !state.isPressed && (asking.isGrid || viewer.isReady);
}

/** Answers the selected question with "yes", "no", "unsure" or "nothing". */
async function answer(verdict, label) {
  const question = state.selected;
  if (!question?.key || !canAnswer()) return;
  const event = standing(question);
  event.label = label ?? (typedLabel() || event.label);
  $("new-label").value = "";
  if (!(await keep({ ...answerEdit(question, verdict, event), question: question.key }))) return;
  if (state.step !== steps.check) select(null);
  else if (question === asking.current) await goOn();
}

/** Returns the open questions that are in sight: the grid's, or the boxes on view in a photo. */
function theRest() {
  if (asking.isGrid) return asking.tiles.map((tile) => tile.question).filter(isOpen);
  const isInSight = (question) => shareIn(question, viewer.view) > 0.5;
  return viewer.file?.kind === "image" ? suggestionsIn(viewer.path).filter(isInSight) : [];
}

async function answerTheRest(verdict) {
  const isShown = asking.tiles.every((tile) => tile.viewer.isReady);
  const rest = canAnswer() && isShown ? theRest() : [];
  if (!rest.length) return;
  const edits = rest.map((question) => answerEdit(question, verdict));
  const [remove, add] = ["remove", "add"].map((part) => edits.flatMap((edit) => edit[part]));
  const isKept = await keep({ remove, add, question: rest[0].key });
  if (isKept && !isOpen(asking.current)) await goOn();
}

function narrowTo(label) {
  asking.onlyLabel = asking.questions.some((each) => each.label === label) ? label : null;
  const listed = asking.questions.filter(isListed);
  ask(listed.find(isOpen) ?? listed[0]);
}

function toggleGrid() {
  asking.isGrid = !asking.isGrid;
  playing.player?.stop();
  ask(asking.current);
}

function tileFor(question) {
  const element = $("tile").content.firstElementChild.cloneNode(true);
  const tile = {
    question,
    element,
    viewer: new Viewer(element.firstElementChild, { small: true }),
  };
  for (const button of element.querySelectorAll("button")) {
    const { verdict } = button.dataset;
    button.onclick = once(async () => {
      asking.current = state.selected = question;
      if (!verdict) return toggleGrid();
      if (!tile.viewer.isReady) return;
      const isKept = await keep({ ...answerEdit(question, verdict), question: question.key });
      if (isKept && !theRest().length) await goOn();
    });
  }
  showSmall(tile.viewer, question);
  return tile;
}

/** Draws the page of the grid that holds the current question. */
function drawGrid() {
  const listed =
    asking.isGrid && state.step === steps.check ? asking.questions.filter(isListed) : [];
  const first = TILES * Math.floor(Math.max(listed.indexOf(asking.current), 0) / TILES);
  const page = listed.slice(first, first + TILES);
  if (
    page.length !== asking.tiles.length ||
    page.some((each, n) => each !== asking.tiles[n].question)
  ) {
    for (const tile of asking.tiles) tile.viewer.close();
    asking.tiles = page.map(tileFor);
    $("grid").replaceChildren(...asking.tiles.map((tile) => tile.element));
  }
  for (const { question, element } of asking.tiles) {
    const { label, verdict } = standing(question);
    element.className = `tile ${verdict} ${question === asking.current ? "current" : ""}`;
    element.querySelector(".name").replaceWith(labelName("span", label));
  }
}

/** Shows a known event of the current question's label, or else one that was accepted here. */
function drawExample() {
  const { current } = asking;
  const isLike = (event) => event.label === current?.label && event.answers !== current.key;
  const accepted = [...marks.accepted.values()].find(
    (event) => isLike(event) && asking.byKey.has(event.answers),
  );
  const event = asking.examples.find(isLike) ?? accepted;
  $("example").hidden = !event;
  if (!event || event === asking.example) return;
  asking.example = event;
  $("example-label").replaceChildren(labelName("span", event.label));
  showSmall(example, { ...pick(asking.byKey.get(event.answers) ?? {}, ["view"]), ...event });
}

/** Draws a table with a row for each label. `choose` is called with a label that is clicked. */
function drawTally(headings, counts, current, choose) {
  const head = make("tr");
  head.append(...["Label", ...headings].map((text) => make("th", "", text)));
  const rows = [...counts].map(([label, numbers]) => {
    const row = make("tr", label === current ? "current" : "");
    row.append(labelName("td", label), ...numbers.map((number) => make("td", "", number)));
    row.onpointerdown = () => choose(label);
    return row;
  });
  $("tally").replaceChildren(...(rows.length ? [head, ...rows] : []));
}

function drawProgress() {
  const counts = new Map(labelsInUse().map((label) => [label, [0, 0, 0]]));
  const count = (label, column) => counts.get(label)[column]++;
  let open = 0;
  for (const question of asking.questions) {
    const verdict = verdictOf(question);
    const label = verdict === "yes" ? answersTo(question)[0].label : question.label;
    if (verdict === "yes") count(label, 0);
    if (verdict === "no" || label !== question.label) count(question.label, 1);
    if (!verdict) count(label, 2);
    open += !verdict;
  }
  const choose = (label) => narrowTo(label === asking.onlyLabel ? null : label);
  drawTally(["Accepted", "Rejected", "To do"], counts, asking.onlyLabel, choose);
  drawShare(asking.questions.length - open, asking.questions.length, "checked");
}

function drawShare(done, all, word) {
  Object.assign($("progress"), { max: all || 1, value: done });
  $("checked").textContent = `${done} of ${all} ${word}`;
}

function questionRow(question) {
  const { label, verdict } = standing(question);
  const row = make("li", verdict);
  row.append(
    labelName("span", label),
    make("span", "faint", isNearMiss(question) ? "near miss" : ""),
    make("span", "faint", question.score?.toFixed(2) ?? ""),
  );
  return row;
}

/** Says what the selected mark or question is. */
function drawAbout(item) {
  const now = item && standing(item);
  const accepted = now?.label === item?.label ? "Accepted" : "Relabelled";
  const words = { yes: accepted, no: "Rejected", unsure: "Unsure" };
  $("label").replaceChildren(...(item ? [labelName("span", now.label)] : []));
  $("verdict").className = now?.verdict;
  $("verdict").textContent = (item?.key && words[now.verdict]) || "";
  let remark = item?.isKnown ? "From another label file, which stays as it is" : "";
  if (item?.key && item.score !== null) {
    const side = `, ${isNearMiss(item) ? "below" : "above"} the threshold of ${scoreText(asking.threshold)}`;
    remark = `Score ${scoreText(item.score)}${data.edges.length ? side : ""}`;
  }
  $("remark").textContent = remark;
}

steps.check = {
  async enter() {
    await store.loadQuestions();
    if (state.step !== this) return;
    const { current, questions } = asking;
    const first = current && isOpen(current) ? current : questions.find(isOpen);
    await ask(first ?? current ?? questions[0], { quietly: true }); // sound needs a key or a click
  },

  facts() {
    const isAsking = Boolean(asking.current);
    const [single, grid] = [isAsking && !asking.isGrid, isAsking && asking.isGrid];
    const rest = grid || theRest().length > 0;
    return {
      check: isAsking,
      aside: isAsking,
      nothingToCheck: !isAsking,
      viewer: single,
      single,
      grid,
      rest,
    };
  },

  draw() {
    drawGrid();
    drawAbout(state.selected);
    drawExample();
    drawProgress();
    viewer.setShapes(shapesIn(viewer.path, suggestionsIn(viewer.path)));
    list.set(asking.questions.filter(isListed), asking.current, questionRow, ask);
    $("rest-count").textContent = theRest().length;
  },

  /** A click beside all shapes goes back to the question. A click on another question asks it. */
  onselect(item) {
    if (item?.key) asking.current = item;
    state.selected = item ?? asking.current;
  },

  go: (direction) => ask(following(direction)[0] ?? asking.current),
  reveal: (edit) => ask(asking.byKey.get(edit.question) ?? asking.current),
};
