// What the person has said, kept in the browser and saved as a manifest.

const STORAGE_KEY = `unburst review ${data.id}`;
const MOST_UNDONE = 2000;
// As in datasets/csv_rows.py: a spreadsheet runs such text, unless an apostrophe comes first.
const FORMULA = /^'*(?![-+]\d+$)[=+\-@\t\r]/;

/** `answers` holds a {verdict, label, window} under each checked item's number, and `savedEvents`
 * every {label, window} that an earlier file accepted for it. */
const state = { answers: {}, savedEvents: {}, history: [], at: 0, isSaved: true, autoplay: true };
let isRemembered = true;

function recall() {
  try {
    Object.assign(state, JSON.parse(localStorage.getItem(STORAGE_KEY)));
  } catch {
    isRemembered = false;
  }
}

function remember() {
  try {
    localStorage.setItem(STORAGE_KEY, JSON.stringify(state));
  } catch {
    isRemembered = false;
  }
}

/** An item's label and window as they stand now, and its verdict, if it has one. */
function standing(number) {
  const { label, window } = data.items[number];
  return { verdict: "", label, window, ...state.answers[number] };
}

function answer(number, said) {
  const before = state.answers[number] ?? null;
  if (JSON.stringify(before) === JSON.stringify(said)) return;
  state.history = [...state.history.slice(1 - MOST_UNDONE), [number, before]];
  state.answers[number] = said;
  state.isSaved = false;
}

/** Takes back the latest answer, and returns its item's number. */
function takeBack() {
  const [number, before] = state.history.pop();
  if (before) state.answers[number] = before;
  else delete state.answers[number];
  state.isSaved = false;
  return number;
}

function allLabels() {
  return [...new Set([...data.labels, ...Object.values(state.answers).map((said) => said.label)])];
}

/** The label that typed text means, spelled as datasets/labels.py would. */
function meantLabel(text) {
  const label = text.replace(/[\s\p{Cc}]+/gu, " ").trim().normalize("NFC");
  const twins = allLabels().filter((known) => known.toLowerCase() === label.toLowerCase());
  return twins.length === 1 ? twins[0] : label;
}

/** A new label says no to the old one. A moved window says nothing of the old one. */
function verdictRows() {
  const rows = new Map();
  const add = (row) => {
    const key = JSON.stringify([row.file, row.label, row.window]);
    // Of two detections in one window, one may be relabelled and the other rejected as a repeat.
    if (rows.get(key)?.verdict !== "yes") rows.set(key, row);
  };
  for (const number of Object.keys(state.answers)) {
    const { file, label, window } = data.items[number];
    const now = standing(number);
    if (now.label !== label) add({ file, label, window, verdict: "no" });
    // The earlier file may be trained on too, so this one must take back what has changed.
    for (const event of state.savedEvents[number] ?? []) add({ file, ...event, verdict: "no" });
    add({ file, ...now });
  }
  return [...rows.values()];
}

function markSaved() {
  for (const [number, { verdict, ...event }] of Object.entries(state.answers)) {
    if (verdict === "yes") (state.savedEvents[number] ??= []).push(event);
  }
  state.isSaved = true;
}

function textCell(text) {
  const safe = FORMULA.test(text) ? `'${text}` : text;
  return /[",;\t\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

function manifest() {
  const [first] = data.edges;
  const rows = verdictRows()
    .sort((a, b) => a.file - b.file || a.window[first] - b.window[first])
    .map(({ file, label, window, verdict }) => [
      textCell(data.files[file].path),
      textCell(label),
      ...data.edges.map((edge) => window[edge]),
      verdict,
    ]);
  const header = ["path", "label", ...data.edges, "verdict"];
  return [header, ...rows].map((cells) => `${cells.join(",")}\n`).join("");
}
