// The steps that only the window has. Mark shows any file of the folder, Audit shows a random
// sample to be marked completely, and Finish shows the counts.

const COVERED = 0.999; // of a part of a file, for it to count as complete
const OPTIONS = /--(rate|time-column|time-unit|time-format|date-order)/g;
const marking = { path: data.names[0], names: data.names };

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

/** Takes the names of all recordings, and lists those that the filter lets through. */
function setNames(names) {
  const text = $("filter").value.toLowerCase();
  data.names = names;
  marking.names = names.filter((name) => name.toLowerCase().includes(text));
  refresh();
}
$("filter").oninput = () => setNames(data.names);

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

const AUDIT_MARGIN = 0.15; // of a stretch, so that an event on its edge is seen whole
const HEADINGS = { per_hour: "per hour", hours: "hours searched", duration: "seconds" };
const MOST_TABLE_ROWS = 500;

const auditing = { stretches: [], round: 0, current: null, isDrawing: false };
const isAudited = (stretch) => covering(stretch).length > 0;

function setAudit({ stretches, round }) {
  auditing.stretches = stretches.map((stretch) => ({ ...stretch, label: "" }));
  Object.assign(auditing, { round, isDrawing: !stretches.length });
  return showStretch(auditing.stretches.find((each) => !isAudited(each)) ?? auditing.stretches[0]);
}

async function showStretch(stretch) {
  auditing.current = stretch;
  Object.assign(state, { selected: null, draft: null });
  if (!stretch || state.step !== steps.audit) return refresh();
  const free = [-Infinity, Infinity];
  const edgesOn = (axis) =>
    edgesAround(axis, middle(stretch, axis), (1 + 2 * AUDIT_MARGIN) * extent(stretch, axis), free);
  await viewer.show(
    stretch.path,
    "start" in stretch ? edgesOn(TIME) : { ...edgesOn(X), ...edgesOn(Y) },
  );
  refresh();
}

function stretchRow(stretch) {
  const row = make("li", isAudited(stretch) ? "yes" : "");
  const events = marksIn(stretch.path, "yes").filter((mark) => shareIn(mark, stretch) >= 0.5);
  row.append(make("bdi", "", stretch.path), make("b", "", events.length || ""));
  return row;
}

steps.audit = {
  enter: async () => setAudit(await request("audit")),

  facts() {
    const isOn = !auditing.isDrawing && Boolean(auditing.current);
    return { audit: isOn, aside: isOn, viewer: isOn, drawing: auditing.isDrawing };
  },

  /** The model's detections stay hidden, or the person would overlook what the model did. */
  draw() {
    const { stretches, current } = auditing;
    drawGrid();
    drawAbout(state.selected);
    drawMarkTally();
    drawShare(stretches.filter(isAudited).length, stretches.length, "audited");
    const frame =
      current?.path === viewer.path ? [{ ...current, className: "audited", isRegion: true }] : [];
    viewer.setShapes([...frame, ...shapesIn(viewer.path, [])]);
    list.set(stretches, current, stretchRow, showStretch);
    $("audited").ariaPressed = Boolean(current) && isAudited(current);
  },

  go(direction) {
    const next = auditing.stretches[auditing.stretches.indexOf(auditing.current) + direction];
    if (next) return showStretch(next);
  },

  async reveal({ remove, add }) {
    const mark = add[0] ?? remove[0];
    const holds = (stretch) => stretch.path === mark.path && shareIn(mark, stretch) > 0;
    await showStretch(auditing.stretches.find(holds) ?? auditing.current);
  },

  async complete() {
    const { stretches, current } = auditing;
    if (current.path !== viewer.path || !shareIn(current, viewer.view)) return showStretch(current);
    if (!(await toggleComplete(current)) || !isAudited(current)) return;
    const at = stretches.indexOf(current);
    const next = [...stretches.slice(at), ...stretches].find((stretch) => !isAudited(stretch));
    if (next) await showStretch(next);
    else
      mention("The audit is done.", {
        action: { name: "See the counts", step: "finish" },
      });
  },
};

$("new-audit").onclick = () => {
  auditing.isDrawing = true;
  $("audit-size").value = 2 * auditing.stretches.length;
  refresh();
};
$("draw-audit").onsubmit = async (event) => {
  event.preventDefault();
  await setAudit(await request("draw_audit", { size: $("audit-size").valueAsNumber }, "POST"));
};

/** Makes the rows of a table of counts. An estimate stands in one cell with its interval. */
function countRows([names, ...rows]) {
  const shown = names.filter((name) => name !== "low" && name !== "high");
  const number = (value) =>
    value.toLocaleString("en", {
      maximumFractionDigits: Math.abs(value) < 10 ? 2 : 0,
      roundingMode: "halfEven", // as in the plot's title
    });
  const cellOf = (row, name) => {
    const [value, low, high] = [name, "low", "high"].map((each) => row[names.indexOf(each)]);
    if (name === "label") return labelName("td", value);
    if (value === null || typeof value === "string") return make("td", "text", value ?? "");
    if (name === "precision" || name === "recall")
      return make("td", "", `${Math.round(100 * value)}%`);
    const cell = make("td", name, number(value));
    if (name === "estimate")
      cell.append(make("span", "faint", ` (${number(low)} – ${number(high)})`));
    return cell;
  };
  const headingOf = (name) => {
    const isText = typeof rows[0]?.[names.indexOf(name)] === "string";
    return make(
      "th",
      isText ? "text" : "",
      name === "estimate" ? "estimate (95%)" : (HEADINGS[name] ?? name),
    );
  };
  const cells = rows.slice(0, MOST_TABLE_ROWS).map((row) => shown.map((name) => cellOf(row, name)));
  return [shown.map(headingOf), ...cells].map((each) => {
    const row = make("tr");
    row.append(...each);
    return row;
  });
}

async function loadCounts() {
  const by = $("by").value;
  $("results").ariaBusy = true;
  const counts = await request("counts", { by }, "GET", { tellsWarnings: false }).catch(
    (error) => error,
  );
  if (by !== $("by").value) return;
  const { totals, groups = [], files = {}, remarks = [counts.message], warnings = [] } = counts;
  const hints = totals && data.edges.length && !totals[0].includes("estimate") && !warnings.length;
  const hint =
    "These counts lack what the model missed. An audit gives each total with an interval.";
  const isCut = groups.length > MOST_TABLE_ROWS + 1;
  const notes = [...warnings, ...remarks, hints && hint, isCut && "counts.csv has all the groups."];
  $("totals").replaceChildren(...(totals ? countRows(totals) : []));
  $("groups").replaceChildren(...(groups.length ? countRows(groups) : []));
  $("remarks").replaceChildren(...notes.filter(Boolean).map((text) => make("li", "", text)));
  const linkTo = ([download, href]) =>
    Object.assign(make("a", "", `↓ ${download}`), { href, download });
  $("exports").replaceChildren(...Object.entries(files).map(linkTo));
  $("plot").hidden = !files["counts.png"];
  if (files["counts.png"]) $("plot").src = files["counts.png"];
  $("results").ariaBusy = false;
}

steps.finish = {
  enter: loadCounts,
  facts: () => ({ finish: true }),
  draw: drawGrid,
  go() {},
  reveal: loadCounts,
};
$("by").onchange = loadCounts;
