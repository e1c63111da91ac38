// The store of `unburst review`: the page holds its clips, and the browser keeps the marks.

// Two people's pages of the same detections are two files, and so have two keys.
const KEY_START = `unburst review ${data.id} `;
const KEY = KEY_START + location.pathname;
// As in datasets/csv_rows.py: a spreadsheet runs such text, unless an apostrophe comes first.
const FORMULA = /^'*(?![-+]\d+$)[=+\-@\t\r]/;

const baseName = (path) => path.split(/[\\/]/).at(-1);
const namesakes = groupBy(Object.keys(data.files), baseName);

const store = {
  blankText: "The page holds nothing to show here.",
  doneText: "All are checked. Press S to save.",
  saved: [], // all marks that have ever been in a saved file
  isSaved: true,
  isRemembered: true,

  async start() {
    setKnown(data.known);
    setQuestions(data);
    const kept = this.recall(KEY);
    asking.current = asking.byKey.get(kept?.at) ?? null;
    $("autoplay").checked = kept?.autoplay ?? true;
    if (!marks.own.size) this.offerOthers();
    await enter("check");
  },

  /** The page may have been moved or renamed, or the answers may be someone else's. */
  offerOthers() {
    const keys = this.isRemembered ? Object.keys(localStorage) : [];
    for (const key of keys.filter((each) => each.startsWith(KEY_START) && each !== KEY)) {
      if (!JSON.parse(localStorage.getItem(key)).own.length) continue;
      const run = () => {
        const mine = [...marks.own.values()];
        this.recall(key);
        applyEdit({ remove: [], add: mine });
        enter("check");
      };
      const page = decodeURIComponent(key.slice(KEY_START.length));
      notify(`This browser has answers from ${page}.`, { action: { name: "Copy them here", run } });
    }
  },

  recall(key) {
    try {
      const kept = JSON.parse(localStorage.getItem(key));
      if (!kept) return null;
      setOwn(kept.own);
      marks.history = kept.history;
      Object.assign(this, pick(kept, ["saved", "isSaved"]));
      return kept;
    } catch {
      this.isRemembered = false;
    }
  },

  remember() {
    const { saved, isSaved } = this;
    const place = { at: asking.current?.key, autoplay: $("autoplay").checked };
    const kept = { own: [...marks.own.values()], history: marks.history, saved, isSaved, ...place };
    try {
      localStorage.setItem(KEY, JSON.stringify(kept));
    } catch {
      if (this.isRemembered)
        notify("This browser keeps nothing over a reload. Save before you leave.");
      this.isRemembered = false;
    }
  },

  nameOf: (path) => (namesakes.get(baseName(path))?.length > 1 ? path : baseName(path)),
  file: async (path) => data.files[path],
  look: async (path, { clips }, view) => clips.filter((clip) => shareIn(view, clip) > 0),
  loadQuestions() {},

  async play(path, time) {
    const { clips, rate } = data.files[path];
    const holding = clips.filter((clip) => clip.start <= time + 2 / rate && time < clip.end);
    return holding.sort((a, b) => b.end - a.end);
  },

  async change(edit) {
    applyEdit(edit);
    this.isSaved = false;
  },

  /** An earlier file may be trained on too, so this one takes back what has been undone since. */
  save() {
    if ($("save").disabled) return;
    const undone = this.saved.filter((mark) => !marks.own.has(placeOf(mark)));
    const rows = [...marks.own.values(), ...undone.map((mark) => ({ ...mark, verdict: "undone" }))];
    const href = URL.createObjectURL(new Blob([manifest(rows)], { type: "text/csv" }));
    // Each file gets its own name, and later ones sort last, where they correct the earlier.
    const now = new Date().toLocaleString("sv").replaceAll(":", "").replace(" ", "-");
    const download = `${data.name}-verdicts-${now}.csv`;
    Object.assign(make("a"), { href, download }).click();
    Object.assign(this, { saved: rows, isSaved: true }).remember();
    mention(
      `Saved as ${download} among your downloads. Give it to “unburst train”, after the files that you trained on.`,
    );
    this.draw();
  },

  draw() {
    $("save").disabled = !marks.own.size && !this.saved.length;
    $("save").classList.toggle("primary", !$("save").disabled && !this.isSaved);
  },
};

function textCell(text) {
  const safe = FORMULA.test(text) ? `'${text}` : text;
  return /[",;\t\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

/** By its fingerprint, a recording is found again after it has moved. */
function manifest(rows) {
  const numbers = [...data.edges, ...(rows.some((row) => "low" in row) ? ["low", "high"] : [])];
  const inOrder = (a, b) => a.path.localeCompare(b.path) || a[numbers[0]] - b[numbers[0]];
  const cellsOf = (row) => [
    textCell(row.path),
    textCell(row.label),
    ...numbers.map((key) => row[key]),
    row.verdict,
    data.files[row.path]?.fingerprint,
  ];
  const lines = [
    ["path", "label", ...numbers, "verdict", "fingerprint"],
    ...rows.toSorted(inOrder).map(cellsOf),
  ];
  return lines.map((cells) => `${cells.join(",")}\n`).join("");
}

$("save").onclick = () => store.save();
$("autoplay").onchange = () => store.remember();
// The same page in another tab must not overwrite these marks with older ones.
onstorage = ({ key }) => key === KEY && store.recall(KEY) && refresh();
onbeforeunload = (event) => {
  if (!store.isRemembered && !store.isSaved) event.preventDefault();
};
