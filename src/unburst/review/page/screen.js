// An item in its context: the stage has its picture, and the strip below has its time.

const TRAIL_SECONDS = 0.6;
const POSE_RATIO = 16 / 9;
const LEAST_SHARE = 0.25; // of a lane's whole range, so that noise does not look like movement

/** What is on view: a clip, the part of its time and picture, and the window that is marked. */
const shown = { clip: null, view: null, window: null };

const AXES = [
  { low: "start", high: "end", pointer: "clientX", from: "left", size: "width", area: "strip" },
  { low: "xmin", high: "xmax", pointer: "clientX", from: "left", size: "width", area: "frame" },
  { low: "ymin", high: "ymax", pointer: "clientY", from: "top", size: "height", area: "frame" },
].filter((axis) => data.edges.includes(axis.low));
const isTimed = data.edges.includes("start");
const isBoxed = data.edges.includes("xmin");

const axisOf = (edge) => AXES.find(({ low, high }) => edge === low || edge === high);
const extent = ({ low, high }, window = shown.view) => window[high] - window[low];
const shareOf = (axis, value) => (value - shown.view[axis.low]) / extent(axis);

/** Lays an element over a window, on the strip or on the frame. */
function place(element, window, area) {
  for (const axis of AXES.filter((each) => each.area === area)) {
    element.style[axis.from] = percent(shareOf(axis, window[axis.low]));
    element.style[axis.size] = percent(extent(axis, window) / extent(axis));
  }
  return element;
}

/** The time or the pixel under the pointer. */
function pointedAt(axis, event) {
  const area = $(axis.area).getBoundingClientRect();
  const share = (event[axis.pointer] - area[axis.from]) / area[axis.size];
  return shown.view[axis.low] + share * extent(axis);
}

function drawClip(clip, view) {
  Object.assign(shown, { clip, view });
  const hasStage = clip.photo || clip.video || clip.isPose;
  show("blank", clip.isBlank);
  show("stage", hasStage);
  show("photo", clip.photo);
  show("video", clip.video);
  show("pose", clip.isPose);
  show("timeline", isTimed);
  show("spectrogram", clip.spectrogram);
  show("lanes", clip.lanes);
  $("timeline").classList.toggle("slim", Boolean(clip.video));
  if (clip.photo) $("photo").src = clip.photo;
  if (clip.ratio) $("frame").style.setProperty("--ratio", clip.ratio);
  if (clip.spectrogram) place($("spectrogram"), clip, "strip").src = clip.spectrogram;
  if (clip.isPose) framePose(clip.lanes);
  $("parts").replaceChildren(...(clip.isPose ? legendOf(clip.lanes[0].lines) : []));
  $("lanes").replaceChildren(...(clip.lanes ?? []).map(drawLane));
  $("pitches").replaceChildren(...(clip.hertz ? drawPitches(clip.hertz) : []));
  $("ticks").replaceChildren(...(isTimed ? drawTicks() : []));
}

function drawWindow(window) {
  shown.window = window;
  place($("span"), window, "strip");
  place($("box"), window, "frame");
  show("box", isBoxed);
  const decimals = isTimed && clamp(Math.ceil(2.5 - Math.log10(extent(AXES[0]))), 0, 6);
  const [width, height] = AXES.slice(-2).map((axis) => Math.round(extent(axis, window)));
  $("window").textContent = [
    ...(isTimed ? [`${clock(window.start, decimals)} – ${clock(window.end, decimals)}`] : []),
    ...(isBoxed ? [`${width} × ${height} pixels`] : []),
  ].join(", ");
}

/** The file's other events: {label, window, color, isOpen}. Unchecked boxes would only clutter. */
function drawOthers(others) {
  const inView = others.filter(({ window }) =>
    AXES.every(({ low, high }) => window[low] < shown.view[high] && window[high] > shown.view[low]),
  );
  const spans = inView.map(({ label, window, color, isOpen }) =>
    place(colored(make("div", isOpen ? "open" : "", label), color), window, "strip"),
  );
  const boxes = inView
    .filter(({ isOpen }) => !isOpen && !isTimed)
    .map(({ window, color }) => place(colored(make("div"), color), window, "frame"));
  $("other-spans").replaceChildren(...spans);
  $("other-boxes").replaceChildren(...boxes);
}

function drawMoment(time) {
  show("playhead", true);
  $("playhead").style.left = percent(shareOf(AXES[0], time));
  const isDuring = shown.window.start <= time && time <= shown.window.end;
  if (isBoxed) $("box").style.opacity = isDuring ? 1 : 0.3;
  else $("frame").classList.toggle("during", isDuring);
  if (shown.clip.isPose) drawPose(time);
}

function drawTicks() {
  const { start, end } = shown.view;
  const rough = (end - start) / 9;
  const unit = [3600, 60].find((seconds) => rough > seconds / 2) ?? 1;
  const step = unit * roundStep(rough / unit);
  const decimals = Math.max(Math.ceil(-Math.log10(step) - 1e-9), 0);
  const ticks = [];
  for (let n = Math.ceil(start / step); n * step < end - step / 2; n++) {
    ticks.push(make("span", "", clock(n * step, decimals)));
    ticks.at(-1).style.left = percent(shareOf(AXES[0], n * step));
  }
  return ticks;
}

function drawPitches(top) {
  const step = roundStep(top / 7);
  return Array.from({ length: Math.floor((0.96 * top) / step) }, (_, n) => {
    const hertz = (n + 1) * step;
    const pitch = make("span", "", step < 1000 ? `${hertz} Hz` : `${hertz / 1000} kHz`);
    pitch.style.bottom = percent(hertz / top);
    return pitch;
  });
}

/** The numbers of the clip's samples from `start` to `end`. */
function samplesIn(start, end) {
  const { times, start: zero } = shown.clip;
  return [...times.keys()].filter((n) => start <= zero + times[n] && zero + times[n] <= end);
}

/** An SVG path through [x, y] pairs, which a missing value breaks. */
function through(points) {
  const isKnown = (point) => point && !point.includes(null);
  const step = (point, n) => (isKnown(points[n - 1]) ? `L${point}` : `M${point}h0`);
  return points.map((point, n) => (isKnown(point) ? step(point, n) : "")).join("");
}

/** The least and the greatest value that is on view in a lane. */
function rangeOnView({ lines, range }) {
  const samples = samplesIn(shown.view.start, shown.view.end);
  const values = lines.flatMap((line) => samples.map((n) => line.values[n]));
  const known = values.filter((value) => value !== null);
  const [low, high] = known.length ? [Math.min(...known), Math.max(...known)] : range;
  const lack = Math.max(LEAST_SHARE * (range[1] - range[0]) - (high - low), 0);
  return [low - lack / 2, high + lack / 2];
}

function legendOf(lines) {
  return lines.flatMap(({ name }, n) => (name ? [colored(make("span", "name", name), n)] : []));
}

function drawLane(lane) {
  const { times, start, isPose } = shown.clip;
  const samples = samplesIn(shown.view.start, shown.view.end);
  const [low, high] = rangeOnView(lane);
  const height = 1.2 * (high - low) || 1;
  const y = (value) => (value === null ? null : 0.5 - (value - (low + high) / 2) / height);
  const chart = makeShape("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none" });
  lane.lines.forEach(({ values }, number) => {
    const points = samples.map((n) => [shareOf(AXES[0], start + times[n]), y(values[n])]);
    chart.append(colored(makeShape("path", { d: through(points) }), number));
  });
  const [element, legend] = [make("div", "lane"), make("p", "", lane.name)];
  legend.append(...(isPose ? [] : legendOf(lane.lines)));
  element.append(chart, legend);
  return element;
}

/** The first two lanes of a pose are its x and y. */
function framePose(lanes) {
  const [[left, right], [top, bottom]] = lanes.map(rangeOnView);
  const height = 1.3 * Math.max((right - left) / POSE_RATIO, bottom - top) || 1;
  const width = POSE_RATIO * height;
  const corner = [(left + right - width) / 2, (top + bottom - height) / 2];
  $("pose").setAttribute("viewBox", [...corner, width, height].join(" "));
  $("frame").style.setProperty("--ratio", POSE_RATIO);
}

function drawPose(time) {
  const [xs, ys] = shown.clip.lanes.map((lane) => lane.lines);
  const recent = samplesIn(time - TRAIL_SECONDS * shown.clip.pace, time);
  const shapes = xs.flatMap((x, number) => {
    const trail = recent.map((n) => [x.values[n], ys[number].values[n]]);
    return [
      colored(makeShape("path", { class: "trail", d: through(trail) }), number),
      colored(makeShape("path", { d: through(trail.slice(-1)) }), number),
    ];
  });
  $("pose").replaceChildren(...shapes);
}
