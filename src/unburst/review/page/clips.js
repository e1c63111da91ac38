// Painting and playing clips, which clips.py describes. A `sheet` is a canvas that is ready to be
// painted: {context, width, height, x, y}, where x and y turn the values of its axes into pixels.

const TRAIL_SECONDS = 0.6;
const LANE_MARGIN = 0.1; // of its height, above and below its curves
// prettier-ignore
const PALETTE = [[8, 8, 22], [62, 18, 104], [156, 44, 120], [238, 104, 84], [253, 246, 190]];

/** Clears a canvas, whose sides then span [left, right] and [top, bottom]. */
function sheetOf(canvas, [left, right], [top, bottom] = [0, 1]) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "11px system-ui, sans-serif";
  context.imageSmoothingQuality = "high";
  context.lineJoin = "round";
  const x = (value) => ((value - left) / (right - left)) * width;
  const y = (value) => ((value - top) / (bottom - top)) * height;
  return { context, width, height, x, y };
}

function paintPicture({ context, x, y }, picture, left, top, right, bottom) {
  context.drawImage(picture, x(left), y(top), x(right) - x(left), y(bottom) - y(top));
}

/** Colours a spectrogram's gray levels. A `contrast` of up to 1 hides noise and lifts the rest. */
function inColor(image, contrast) {
  const context = new OffscreenCanvas(image.width, image.height).getContext("2d");
  context.drawImage(image, 0, 0);
  const pixels = context.getImageData(0, 0, image.width, image.height);
  const [black, white] = [255 * 0.3 * contrast, 255 * (1 - 0.45 * contrast)];
  const colors = Array.from({ length: 256 }, (_, level) => {
    const place = clamp((level - black) / (white - black), 0, 0.999) * (PALETTE.length - 1);
    const [from, to] = PALETTE.slice(Math.floor(place));
    return from.map((value, n) => value + (to[n] - value) * (place % 1));
  });
  for (let at = 0; at < pixels.data.length; at += 4) {
    const color = colors[pixels.data[at]];
    for (let n = 0; n < 3; n++) pixels.data[at + n] = color[n];
  }
  context.putImageData(pixels, 0, 0);
  return context.canvas;
}

/** Fills the strip with frames side by side, each the still that is nearest to its middle. */
function paintStills(sheet, stills, imageOf, aspect) {
  const width = sheet.height * aspect;
  for (let left = 0; left < sheet.width; left += width + 2) {
    const distance = ({ time }) => Math.abs(sheet.x(time) - left - width / 2);
    const [still] = stills.toSorted((a, b) => distance(a) - distance(b));
    const image = still && imageOf(still.picture);
    if (image) sheet.context.drawImage(image, left, 0, width, sheet.height);
  }
}

/** Returns the least and the greatest value of a lane, by its number, in a view. */
function laneRange(clips, number, { start, end }) {
  let [low, high] = [Infinity, -Infinity];
  for (const clip of clips) {
    for (const { values } of clip.lanes[number].lines) {
      values.forEach((value, n) => {
        const time = clip.start + clip.times[n];
        if (value === null || time < start || time > end) return;
        [low, high] = [Math.min(low, value), Math.max(high, value)];
      });
    }
  }
  return low < high ? [low, high] : low === high ? [low - 1, high + 1] : [-1, 1];
}

/** Strokes a line through [x, y] pairs. A missing one breaks it. */
function paintLine({ context }, points, color, width) {
  context.beginPath();
  points.forEach((point, n) => point && context[points[n - 1] ? "lineTo" : "moveTo"](...point));
  Object.assign(context, { strokeStyle: color, lineWidth: width }).stroke();
}

/** Writes [text, color] pairs in a row, on a ground that keeps them legible. */
function paintLegend({ context }, words, left, top) {
  for (const [text, color] of words) {
    const width = context.measureText(text).width + 8;
    Object.assign(context, { fillStyle: "#12151cd0" }).fillRect(left, top, width, 15);
    Object.assign(context, { fillStyle: color }).fillText(text, left + 4, top + 11);
    left += width;
  }
}

/** Paints all lanes, and returns the marks of their value axes as {text, top}, in pixels. */
function paintLanes(sheet, clips, view, { isPose, hasLegends }) {
  const height = sheet.height / clips[0].lanes.length;
  return clips[0].lanes.flatMap((lane, number) => {
    const [low, high] = laneRange(clips, number, view);
    const shareOf = (value) => ((1 - 2 * LANE_MARGIN) * (high - value)) / (high - low);
    const y = (value) => (number + LANE_MARGIN + shareOf(value)) * height;
    const steps = multiples(roundStep((high - low) / clamp(height / 24, 2, 5)), low, high);
    const values = steps.length > 1 ? steps : [low + (high - low) / 8, high - (high - low) / 8];
    const across = (top) => [0, sheet.width].map((left) => [left, top]);
    for (const value of values) paintLine(sheet, across(y(value)), "#ffffff0d", 1);
    paintLine(sheet, across((number + 1) * height), "#ffffff30", 1);
    for (const { start, times, lanes } of clips) {
      lanes[number].lines.forEach((line, color) => {
        const pointOf = (value, n) => value !== null && [sheet.x(start + times[n]), y(value)];
        paintLine(sheet, line.values.map(pointOf), colorOf(color), 1.25);
      });
    }
    const names = isPose && number < 2 ? [] : lane.lines.map(({ name }, n) => [name, colorOf(n)]);
    const legend = [[lane.name, "#dfe4ec"], ...names].filter(([text]) => text);
    if (hasLegends) paintLegend(sheet, legend, 3, number * height + 2);
    const decimals = clamp(1 - Math.floor(Math.log10(values[1] - values[0])), 0, 12);
    return values.map((value) => ({ text: String(+value.toFixed(decimals)), top: y(value) }));
  });
}

/** Paints each point of a pose at this time, with its trail. */
function paintPose(sheet, { start, times, lanes: [xs, ys] }, time, hasLegend) {
  const last = Math.max(
    times.findLastIndex((each) => start + each <= time + 1e-6),
    0,
  );
  const first = times.findIndex((each) => each >= times[last] - TRAIL_SECONDS);
  xs.lines.forEach(({ name, values }, number) => {
    const pointOf = (x, n) =>
      x !== null && [sheet.x(x), sheet.y(ys.lines[number].values[first + n])];
    const trail = values.slice(first, last + 1).map(pointOf);
    paintLine(sheet, trail, `${colorOf(number)}70`, 1.5);
    sheet.context.beginPath();
    if (trail.at(-1)) sheet.context.arc(...trail.at(-1), hasLegend ? 5 : 3, 0, 2 * Math.PI);
    Object.assign(sheet.context, { fillStyle: colorOf(number) }).fill();
    const fits = hasLegend && 15 * (number + 2) < sheet.height;
    if (fits) paintLegend(sheet, [[name, colorOf(number)]], 6, 6 + 15 * number);
  });
}

/** Returns the marks of a frequency axis as {text, top}. */
function pitchMarks(sheet, { low, high }) {
  const step = roundStep(((high - low) * 45) / sheet.height);
  const text = (hertz) => (step < 500 ? `${hertz} Hz` : `${hertz / 1000} kHz`);
  return multiples(step, low, high).map((hertz) => ({ text: text(hertz), top: sheet.y(hertz) }));
}

/** Returns the marks of a time axis as {text, time}, about `count` of them. */
function timeMarks(file, { start, end }, count) {
  const [rough, origin, day] = [(end - start) / count, file.origin ?? 0, 86400];
  const usual = [15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];
  const long = usual.find((step) => step >= rough) ?? day * roundStep(Math.max(rough / day, 1));
  const step = rough <= 10 ? roundStep(rough) : long;
  const decimals = Math.max(Math.ceil(-Math.log10(step) - 1e-9), 0);
  return multiples(step, origin + start, origin + end).map((moment) => {
    const time = moment - origin;
    const isMidnight = file.origin !== null && moment % day === 0;
    return { time, text: isMidnight ? dateOf(file, time) : clock(file, time, decimals) };
  });
}

const KEPT_REELS = 4;
const playing = { speed: 1, player: null, audio: null }; // only one player runs at a time

/** Plays and scrubs in a viewer, at the file's own times. A clip to play is called a reel. */
class Player {
  time = null; // of the cursor
  reel = null; // that is on view
  run = null; // while it plays
  reels = [];

  constructor(viewer) {
    this.viewer = viewer;
  }

  /** Forgets the file, since the viewer shows another or is gone. */
  reset() {
    this.stop();
    this.reels.forEach(release);
    Object.assign(this, { time: null, reel: null, reels: [] });
  }

  /** Returns the reel that holds this time, or nothing in a gap. */
  async reelAt(time) {
    const { path } = this.viewer;
    const holds = (reel) => reel.start <= time + 1e-6 && time < reel.end - 1e-6;
    const at = this.reels.findIndex(holds);
    if (at >= 0) {
      this.reels.push(...this.reels.splice(at, 1)); // the one in use must not be released
      return this.reels.at(-1);
    }
    const [clip] = await store.play(path, time);
    if (!clip || path !== this.viewer.path || clip.end <= time + 1e-6) return null;
    const reel = { ...clip };
    if (clip.video) {
      reel.film = Object.assign(make("video"), { muted: true, preload: "auto", src: clip.video });
      reel.film.onseeked = reel.film.onloadeddata = () => this.viewer.drawStage();
    }
    this.reels.push(reel);
    if (this.reels.length > KEPT_REELS) release(this.reels.shift());
    return reel;
  }

  /** Shows this moment, standing still. While one is being fetched, only the latest waits. */
  async seek(time) {
    const { file } = this.viewer;
    this.stop();
    this.time = clamp(time, file.start, file.end - 1 / (file.rate || Infinity));
    this.viewer.drawMoment();
    if (this.isSeeking || !this.viewer.hasMotion) return;
    this.isSeeking = true;
    try {
      for (let shown; shown !== this.time && this.time !== null && !this.run;) {
        shown = this.time;
        const reel = await this.reelAt(shown);
        if (!this.run) this.show(reel, shown);
        await seekEnded(reel?.film); // a seek that interrupts another may never end
      }
    } finally {
      this.isSeeking = false;
    }
  }

  /** Moves by this many frames or samples. */
  step(count) {
    const { rate, start } = this.viewer.file;
    const frame = Math.floor(((this.time ?? this.viewer.view.start) - start) * rate + 1e-3);
    return this.seek(start + (frame + count) / rate);
  }

  show(reel, time) {
    this.reel = reel;
    if (reel?.film) {
      const frame = Math.max(Math.floor((time - reel.start) / reel.step + 1e-3), 0);
      reel.film.currentTime = ((frame + 0.5) * reel.step) / reel.pace;
    }
    this.viewer.drawMoment();
  }

  async play(from, to, { loops = false } = {}) {
    playing.player?.stop();
    playing.player = this;
    const run = (this.run = {});
    from = Math.max(from, this.viewer.file.start);
    to = Math.min(to, this.viewer.file.end);
    this.viewer.drawMoment();
    try {
      for (let time = from; time < to - 1e-6 && run === this.run;) {
        const reel = await this.reelAt(time);
        if (!reel || run !== this.run) break;
        const end = Math.min(reel.end, to);
        if (end < to) this.reelAt(end).catch(() => {}); // a failure shows when its turn comes
        await this.playReel(run, reel, time, end);
        time = loops && end === to ? from : end;
      }
    } finally {
      run.source = null; // it ends by itself, after the loudspeaker's delay
      if (run === this.run) this.stop();
    }
  }

  async playReel(run, reel, from, to) {
    const buffer = reel.sound && (await (reel.buffer ??= decodeSound(reel.sound)));
    if (run !== this.run) return;
    this.show(reel, from);
    if (reel.film) {
      reel.film.playbackRate = playing.speed;
      await reel.film.play().catch(() => {}); // going on to another item interrupts it
      if (run !== this.run) return;
    }
    if (buffer) {
      playing.audio.resume();
      run.source = new AudioBufferSourceNode(playing.audio, {
        buffer,
        playbackRate: playing.speed,
      });
      run.source.connect(playing.audio.destination);
      run.source.start(0, Math.max(from - reel.start, 0) / reel.pace, (to - from) / reel.pace);
    }
    const [began, pace] = [performance.now(), reel.pace * playing.speed];
    for (this.time = from; this.time < to;) {
      await new Promise(requestAnimationFrame);
      if (run !== this.run) return;
      this.time = Math.min(from + ((performance.now() - began) / 1000) * pace, to);
      this.viewer.drawMoment();
    }
    reel.film?.pause();
  }

  stop() {
    if (!this.run) return;
    this.run.source?.stop();
    this.run = null;
    this.reel?.film?.pause();
    this.show(this.reel, this.time); // a film may have drifted from the clock by a frame
  }
}

function decodeSound(url) {
  playing.audio ??= new AudioContext();
  const bytes = Uint8Array.from(atob(url.split(",")[1]), (byte) => byte.charCodeAt(0));
  return playing.audio.decodeAudioData(bytes.buffer);
}

/** A browser has only so many video decoders. */
function release({ film }) {
  film?.removeAttribute("src");
  film?.load();
}

/** Resolves once this video element, if there is one, is no longer seeking. */
function seekEnded(film) {
  return new Promise((resolve) => {
    if (!film?.seeking) return resolve();
    for (const name of ["seeked", "emptied", "error"]) {
      film.addEventListener(name, resolve, { once: true });
    }
  });
}
