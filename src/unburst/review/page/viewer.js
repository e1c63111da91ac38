// A part of one recording, with shapes on it. The stage shows a photo, a frame or a pose, and the
// strip below shows time. The main viewer, the known example and each tile of a grid are viewers.

const TIME = { low: "start", high: "end", area: "strip", from: "left", size: "width" };
const BAND = { low: "low", high: "high", area: "strip", from: "bottom", size: "height" };
const X = { low: "xmin", high: "xmax", area: "stage", from: "left", size: "width" };
const Y = { low: "ymin", high: "ymax", area: "stage", from: "top", size: "height" };
const AXES = { sound: [TIME, BAND], video: [TIME, X, Y], image: [X, Y] }; // others have only time
const FIRST_SECONDS = { sound: 15, video: 30 }; // on view when a file is opened
const FIRST_SAMPLES = { sound: 2 ** 20, sequence: 3000 };
const LEAST_LANE = 32; // pixels

/** How all viewers show sound. `low` and `high` are Hz. Without `high`, a view may give its `top`. */
const display = { contrast: 0.25, low: 0, high: null };

const extent = (window, { low, high }) => window[high] - window[low];
const middle = (window, { low, high }) => (window[low] + window[high]) / 2;

/** Returns the edges on an axis for this centre and length, moved to lie within the limits. */
function edgesAround(axis, centre, length, [least, most]) {
  const kept =
    length < most - least
      ? clamp(centre, least + length / 2, most - length / 2)
      : (least + most) / 2;
  return { [axis.low]: kept - length / 2, [axis.high]: kept + length / 2 };
}

/** Returns the nearest time and band that a file can show. Without a time, it is the beginning. */
function timeView(file, wanted) {
  const duration = file.end - file.start;
  const usual = Math.min(
    FIRST_SECONDS[file.isPose ? "video" : file.kind] ?? Infinity,
    FIRST_SAMPLES[file.kind] / file.rate || Infinity,
  );
  const most = Math.min(duration, file.longest ?? Infinity);
  const length = clamp(
    "start" in wanted ? extent(wanted, TIME) : usual,
    Math.min(8 / file.rate || 0, most),
    most,
  );
  const centre = "start" in wanted ? middle(wanted, TIME) : file.start;
  const high = Math.min(display.high ?? wanted.top ?? Infinity, file.rate / 2);
  const band = file.kind === "sound" ? { low: display.low < high ? display.low : 0, high } : {};
  return { ...edgesAround(TIME, centre, length, [file.start, file.end]), ...band };
}

/** Returns the part of a picture that fills an area of this shape, and holds the wanted part. */
function pictureView(size, wanted, aspect) {
  const widthFor = (part) => Math.max(extent(part, X), extent(part, Y) * aspect);
  const whole = { xmin: 0, ymin: 0, xmax: size[0], ymax: size[1] };
  const part = "xmin" in wanted ? wanted : whole;
  const width = clamp(widthFor(part), 16, widthFor(whole));
  return {
    ...edgesAround(X, middle(part, X), width, [0, size[0]]),
    ...edgesAround(Y, middle(part, Y), width / aspect, [0, size[1]]),
  };
}

class Viewer {
  path = null;
  file = null; // as clips.py describes it
  wanted = {}; // the part that was asked for
  view = {}; // the part that is shown
  clips = [];
  shapes = []; // {label, className, hasGrips} and the edges of a window
  images = new Map(); // by URL
  player = new Player(this);
  onchange = () => {}; // called when the file, the view or the problem has changed
  onmoment = () => {};

  /** A `small` viewer has no axes or legends. */
  constructor(holder, { small = false } = {}) {
    holder.append($("viewer").content.cloneNode(true));
    this.root = holder.lastElementChild;
    this.root.classList.toggle("small", (this.small = small));
    for (const part of this.root.querySelectorAll("[data-part]")) this[part.dataset.part] = part;
    this.resizing = new ResizeObserver(() => this.file && this.moveTo(this.wanted));
    for (const area of [this.stage, this.strip]) this.resizing.observe(area);
  }

  get axes() {
    return this.file ? (AXES[this.file.kind] ?? [TIME]) : [];
  }

  get hasMotion() {
    return this.file?.kind === "video" || Boolean(this.file?.isPose);
  }

  get canPlay() {
    return this.hasMotion || this.file?.kind === "sound";
  }

  /** Whether what was asked for is on view, so that it can be judged. */
  get isReady() {
    return Boolean(this.file) && !this.isLoading;
  }

  /** Shows a part of a file, with the cursor at `time`. Returns false if another came between. */
  async show(path, wanted = {}, time = null) {
    const turn = (this.turn = {});
    this.player.stop();
    if (path !== this.path || !this.file) {
      this.player.reset();
      Object.assign(this, { path, file: null, clips: [], shapes: [] });
      this.tell("");
      const file = await store.file(path).catch((error) => error);
      if (turn !== this.turn) return false;
      if (file instanceof Error) return this.tell(file.message) ?? false;
      this.file = file;
      this.root.dataset.kind = file.isPose ? "pose" : file.kind;
      this.followGrowth(path);
    }
    this.player.time = null;
    const loaded = this.moveTo(wanted);
    if (this.hasMotion) this.player.seek(time ?? this.view.start);
    await loaded;
    return turn === this.turn;
  }

  /** A long table is still being read when its beginning is shown. */
  async followGrowth(path) {
    while (this.file?.isGrowing && path === this.path) {
      await new Promise((resolve) => setTimeout(resolve, 100));
      const file = await store.file(path);
      if (path !== this.path) return;
      this.file = file;
      this.drawOverview();
    }
  }

  tell(problem) {
    this.problem = this.message.textContent = problem;
    this.root.classList.toggle("blank", !this.file);
    this.onchange();
  }

  close() {
    this.player.reset();
    this.resizing.disconnect();
    this.path = this.file = this.turn = null;
  }

  moveTo(wanted) {
    this.root.classList.remove("blank");
    const { file, stage } = this;
    const aspect = stage.clientWidth / stage.clientHeight || 1;
    const earlier = JSON.stringify([this.path, this.view]);
    this.wanted = wanted;
    this.view = {
      ...(this.axes.includes(TIME) && timeView(file, wanted)),
      ...(this.axes.includes(X) && pictureView(file.size, wanted, aspect)),
    };
    this.draw();
    this.onchange();
    const isSame = this.clips.length && earlier === JSON.stringify([this.path, this.view]);
    return isSame ? this.loaded : this.load();
  }

  /** Multiplies the extents on these axes by `factor`. The values in `fixed` stay where they are. */
  zoom(axes, factor, fixed = {}) {
    const wanted = { ...this.wanted };
    for (const axis of axes) {
      const centre = fixed[axis.low] ?? middle(this.view, axis);
      const most =
        axis === TIME ? (this.file.longest ?? Infinity) / extent(this.view, axis) : Infinity;
      for (const edge of [axis.low, axis.high]) {
        wanted[edge] = centre + (this.view[edge] - centre) * Math.min(factor, most);
      }
    }
    this.moveTo(wanted);
  }

  /** Moves the view by a share of its extent on each of these axes. */
  pan(axes, shares) {
    const wanted = { ...this.wanted };
    axes.forEach((axis, n) => {
      for (const edge of [axis.low, axis.high]) {
        wanted[edge] = this.view[edge] + shares[n] * extent(this.view, axis);
      }
    });
    this.moveTo(wanted);
  }

  /** Fetches the clips on view. While some are on their way, only the latest view waits. */
  load() {
    this.isStale = true;
    if (!this.isLoading) this.loaded = this.loadLatest();
    return this.loaded;
  }

  async loadLatest() {
    this.root.ariaBusy = this.isLoading = true;
    while (this.isStale && this.file) {
      this.isStale = false;
      const { path } = this;
      const clips = await store.look(path, this.file, this.view).catch((error) => error);
      if (path !== this.path || !this.file) continue;
      this.clips = clips instanceof Error ? [] : clips;
      if (this.images.size > 40) this.images.clear();
      this.draw();
      this.tell(clips.message ?? (clips.length || this.isStale ? "" : store.blankText));
    }
    this.root.ariaBusy = this.isLoading = false;
  }

  /** Returns a picture if it has been decoded. If not, all is drawn again when it is. */
  imageOf(url) {
    if (!this.images.has(url)) {
      const onload = () => this.file && this.draw();
      this.images.set(url, Object.assign(new Image(), { onload, src: url }));
    }
    return this.images.get(url).complete ? this.images.get(url) : null;
  }

  draw() {
    if (this.axes.includes(TIME)) {
      this.drawStrip();
      this.drawTicks();
    }
    this.drawShapes();
    this.drawMoment();
  }

  drawStrip() {
    const { clips, view, file } = this;
    const lanes = clips[0]?.lanes?.length ?? 0;
    this.strip.style.minHeight = this.small ? "" : `${Math.min(lanes * LEAST_LANE, 12000)}px`;
    const heights = file.kind === "sound" ? [view.high, view.low] : undefined;
    const sheet = sheetOf(this.stripCanvas, [view.start, view.end], heights);
    if (!sheet.height) return;
    let scale = heights ? pitchMarks(sheet, view) : [];
    if (lanes) scale = paintLanes(sheet, clips, view, { ...file, hasLegends: !this.small });
    if (file.kind === "video") {
      const stills = clips.flatMap((clip) => clip.stills);
      paintStills(sheet, stills, (url) => this.imageOf(url), file.size[0] / file.size[1]);
    }
    for (const { levels, start, end, low, high } of clips) {
      const image = levels && this.imageOf(levels);
      if (!image) continue;
      if (image.contrast !== display.contrast) image.inColor = inColor(image, display.contrast);
      image.contrast = display.contrast;
      paintPicture(sheet, image.inColor, start, high, end, low);
    }
    const inside = scale.filter(({ top }) => top > 5 && top < sheet.height - 5);
    this.scale.replaceChildren(...inside.map(({ text, top }) => labelAt(text, "top", `${top}px`)));
  }

  drawTicks() {
    const ticks = timeMarks(this.file, this.view, Math.max(this.strip.clientWidth / 105, 1));
    const labelOf = ({ text, time }) => labelAt(text, "left", percent(this.shareOf(TIME, time)));
    this.ticks.replaceChildren(...ticks.map(labelOf));
  }

  drawStage() {
    const { file, clips, player } = this;
    const film = player.reel?.film;
    if (!file || (film && film.readyState < film.HAVE_CURRENT_DATA)) return; // the old frame stays
    const view = file.isPose ? this.poseView() : this.view;
    if (!("xmin" in view)) return;
    const sheet = sheetOf(this.stageCanvas, [view.xmin, view.xmax], [view.ymin, view.ymax]);
    if (film) paintPicture(sheet, film, 0, 0, ...file.size);
    if (file.isPose && player.reel) paintPose(sheet, player.reel, player.time, !this.small);
    for (const { photo, xmin, ymin, xmax, ymax } of clips) {
      const image = photo && this.imageOf(photo);
      if (image) paintPicture(sheet, image, xmin, ymin, xmax, ymax);
    }
  }

  /** Returns the part of the plane in which a pose moves while it is on view. */
  poseView() {
    const [[xmin, xmax], [ymin, ymax]] = [0, 1].map((n) => laneRange(this.clips, n, this.view));
    const aspect = this.stage.clientWidth / this.stage.clientHeight;
    const height = 1.15 * Math.max((xmax - xmin) / aspect, ymax - ymin);
    const free = [-Infinity, Infinity];
    return {
      ...edgesAround(X, (xmin + xmax) / 2, height * aspect, free),
      ...edgesAround(Y, (ymin + ymax) / 2, height, free),
    };
  }

  drawMoment() {
    const { time, run } = this.player;
    if (!this.file) return;
    if (run && time > this.view.end + 1e-6) return this.pan([TIME], [this.shareOf(TIME, time)]);
    this.playhead.hidden = time === null;
    this.playhead.style.left = percent(this.shareOf(TIME, time));
    const isNow = (shape) => !("start" in shape) || (shape.start <= time && time < shape.end);
    for (const box of this.stageShapes.children) box.classList.toggle("absent", !isNow(box.shape));
    const during = this.hasMotion && this.shapes.find((each) => each.label && isNow(each));
    colored(this.stage, during ? labelNumber(during.label) : 0).classList.toggle(
      "during",
      !!during,
    );
    this.drawStage();
    this.onmoment();
  }

  shareOf(axis, value) {
    return (value - this.view[axis.low]) / extent(this.view, axis);
  }

  setShapes(shapes) {
    this.shapes = shapes;
    if (!this.file) return;
    this.drawShapes();
    this.drawMoment();
  }

  drawShapes() {
    const onView = this.shapes.filter((shape) => shareIn(this.view, shape) > 0);
    for (const [area, first] of Object.entries({ strip: TIME, stage: X })) {
      const isHere = (shape) => first.low in shape || (shape.isRegion && this.axes[0] === first);
      const shapes = this.axes.includes(first) ? onView.filter(isHere) : [];
      this[`${area}Shapes`].replaceChildren(...shapes.map((shape) => this.element(shape, area)));
    }
    this.drawOverview();
  }

  /** Makes a shape's element. On an axis for which it has no edges, it spans all. */
  element(shape, area) {
    const element = Object.assign(make("div", shape.className), { shape });
    if (shape.label)
      colored(element, labelNumber(shape.label)).append(make("span", "", shape.label));
    const whole = { xmin: 0, ymin: 0, xmax: this.file.size[0], ymax: this.file.size[1], ...shape };
    const axes = this.axes.filter((axis) => axis.area === area && axis.low in whole);
    for (const axis of axes) {
      const [low, high] = [axis.low, axis.high].map((edge) =>
        clamp(this.shareOf(axis, whole[edge]), -0.004, 1.004),
      );
      element.style[axis.from] = percent(low);
      element.style[axis.size] = percent(high - low);
    }
    const room = axes.includes(BAND)
      ? 1 - this.shareOf(BAND, shape.high)
      : this.shareOf(Y, shape.ymin);
    element.classList.toggle("roomy", axes.length > 1 && room > 0.04); // its label goes above it
    if (!shape.hasGrips) return element;
    const sides = axes.map(({ low, high }) => [low, high]);
    const corners = sides[1]?.flatMap((y) => sides[0].map((x) => `${x} ${y}`)) ?? [];
    for (const edges of [...sides.flat(), ...corners]) {
      element.appendChild(make("i", edges === shape.chosenEdge ? "chosen" : "")).dataset.edges =
        edges;
    }
    return element;
  }

  /** Draws the whole recording as a bar, with its shapes and the part that is on view. */
  drawOverview() {
    if (this.small || !this.axes.includes(TIME)) return;
    const { file, view } = this;
    const { context, height, x } = sheetOf(this.overview, [file.start, file.end]);
    const fill = ({ start = file.start, end = file.end }, fillStyle, margin) => {
      context.fillStyle = fillStyle;
      context.fillRect(x(start), margin, Math.max(x(end) - x(start), 2), height - 2 * margin);
    };
    fill(view, "#ffffff38", 0);
    for (const shape of this.shapes) {
      const isOpen = shape.className.includes("open");
      if (shape.isRegion) fill(shape, shape.verdict ? "#4ade8055" : "#ffd84d88", 0);
      else fill(shape, colorOf(labelNumber(shape.label)) + (isOpen ? "80" : ""), isOpen ? 5 : 3);
    }
  }
}

function labelAt(text, side, place) {
  const label = make("span", "", text);
  label.style[side] = place;
  return label;
}
