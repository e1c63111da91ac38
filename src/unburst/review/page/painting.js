// Clips on a canvas. clips.py describes them. A `sheet` is a canvas that is ready to be painted:
// {context, width, height, x, y}, where x and y turn the values of its axes into pixels.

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
