// The step Mark: any file of the folder, to look at and to mark in.

const COVERED = 0.999; // of a part of a file, for it to count as complete
const OPTIONS = /--(rate|time-column|time-unit|time-format|date-order)/g;
const marking = { path: data.names[0], names: data.names, wanted: {} };

/** Returns the part of the file that is on view, without the edges on which that is all of it. */
function partOnView() {
  const part = { path: viewer.path, label: "" };
  const axes = viewer.axes.includes(TIME) ? [TIME] : viewer.axes;
  const showsAll = (axis) =>
    extent(viewer.view, axis) >= limitsOf(axis)[1] - limitsOf(axis)[0] - 1e-6;
  if (axes.every(showsAll) && !viewer.file?.isGrowing) return part;
  for (const axis of axes) {
    for (const edge of [axis.low, axis.high]) part[edge] = tidied(axis, viewer.view[edge]);
  }
  return part;
}

/** Returns the marks which say that this part of a file is complete. */
function covering(part) {
  const isWhole = (window) => !EDGES.some((edge) => edge in window);
  return completeAround(part, COVERED).filter((mark) => isWhole(mark) || !isWhole(part));
}

/** Says that all events in a part of a file are marked, or takes that back. */
function toggleComplete(part) {
  if (!viewer.isReady || state.saving) return false;
  const complete = covering(part);
  if (!complete.length) return keep({ remove: [], add: [{ ...part, verdict: "complete" }] });
  const remove = complete.filter((mark) => !mark.isKnown);
  if (remove.length) return keep({ remove, add: [] });
  mention("Another label file says that this is complete, and that file stays as it is.");
}

async function openFile(path, wanted = {}) {
  marking.path = path;
  Object.assign(state, { selected: null, draft: null });
  await viewer.show(path, wanted);
}

function fileRow(path) {
  const events = marksIn(path, "yes");
  const row = make("li", covering({ path, label: "" }).length ? "yes" : "");
  const found = suggestionsIn(path).length;
  row.append(Object.assign(make("bdi", "", path), { title: path }));
  if (!data.edges.length) row.append(...events.map((mark) => labelName("span", mark.label)));
  else
    row.append(
      make("span", "faint", found ? `${found} found` : ""),
      make("b", "", events.length || ""),
    );
  return row;
}

/** Counts the marked events. A click on a label goes to its next one. */
function drawMarkTally() {
  const byLabel = groupBy(allEvents(), (mark) => mark.label);
  const counts = labelsInUse().map((label) => [label, [byLabel.get(label)?.length ?? 0]]);
  drawTally(["Marked"], counts, null, async (label) => {
    const events = byLabel.get(label) ?? [];
    const next = events[(events.indexOf(state.selected) + 1) % events.length];
    if (!next) return;
    await openFile(next.path, viewAround(next));
    select(data.edges.length ? next : null);
  });
}

steps.mark = {
  enter: () => openFile(viewer.path ?? marking.path, { ...viewer.wanted, top: null }),

  facts() {
    const hasProblem = Boolean(viewer.problem?.match(OPTIONS));
    const isNew = !marks.own.size && data.tasks.length > 1;
    return { mark: true, aside: true, viewer: true, needsOption: hasProblem, isNew };
  },

  draw() {
    drawGrid();
    drawAbout(state.selected);
    drawMarkTally();
    viewer.setShapes(shapesIn(viewer.path, suggestionsIn(viewer.path)));
    list.set(marking.names, marking.path, fileRow, openFile);
    $("complete").ariaPressed = Boolean(viewer.file) && covering(partOnView()).length > 0;
    drawOptions();
  },

  go(direction) {
    const next = marking.names[marking.names.indexOf(marking.path) + direction];
    if (next) return openFile(next);
  },

  async reveal({ remove, add }) {
    const mark = add[0] ?? remove[0];
    const isInSight = mark.path === viewer.path && shareIn(mark, viewer.view) > 0;
    if (!isInSight) await openFile(mark.path, viewAround(mark));
  },

  complete: () => toggleComplete(partOnView()),
};

$("filter").oninput = ({ target }) => {
  const text = target.value.toLowerCase();
  marking.names = data.names.filter((name) => name.toLowerCase().includes(text));
  refresh();
};

$("task").append(
  ...data.tasks.map(([axes, name]) => new Option(name, axes ?? "", false, axes === data.axes)),
);
$("task").onchange = ({ target }) => store.configure({ axes: target.value || null });

/** A file that does not state its rate or its clock has named the options that could. */
function drawOptions() {
  const names = [...new Set(viewer.problem?.match(OPTIONS))];
  if (String(names) === String([...$("option-name")].map((option) => option.value))) return;
  $("option-name").replaceChildren(...names.map((name) => new Option(name)));
}

$("option").onsubmit = (event) => {
  event.preventDefault();
  const name = $("option-name").value.slice(2).replace("-", "_");
  const text = $("option-value").value.trim();
  const value = name === "rate" ? Number(text.replace(",", ".")) : text;
  store.configure({ [name]: value || null });
};
