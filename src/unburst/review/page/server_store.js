// The store of `unburst label`: server.py reads the recordings, and keeps the marks on disk.

const POLL_MILLISECONDS = { running: 400, other: 1500 };
const KEPT_ANSWERS = 40;

async function request(name, values = {}, method = "GET", { tellsWarnings = true } = {}) {
  const headers = { "Content-Type": "application/json" };
  const sent =
    method === "GET"
      ? fetch(`${name}?${new URLSearchParams(values)}`)
      : fetch(name, { method, headers, body: JSON.stringify(values) });
  const response = await sent.catch(() => null);
  if (!response || response.status === 403) {
    throw new Error("unburst label has stopped. Run it again; your earlier answers are on disk.");
  }
  const answer = await response
    .json()
    .catch(() => ({ error: "unburst label has failed; its terminal says why." }));
  if (answer.error) throw new Error(answer.error);
  if (tellsWarnings) store.tellOnce(answer.warnings);
  return answer;
}

const store = {
  blankText: "The recording has a gap here.",
  doneText: "All are checked. Find more learns from your answers.",
  version: "", // of the label file, as the page knows it
  round: { status: "idle", number: null },
  askedRound: null, // from which the questions are
  problem: "",
  offer: null, // {add, notice}: to put back what another program has removed
  told: new Set(),
  cache: new Map(),
  turn: Promise.resolve(),

  async start() {
    await this.sync();
    this.tellOnce(data.notes);
    const entered = enter("mark");
    await this.loadFolder();
    state.label ||= labelsInUse()[0] ?? "";
    this.poll();
    await Promise.all([entered, this.loadQuestions()]);
    refresh();
  },

  /** Takes in the folder as it is now: its recordings, and its other label files. */
  async loadFolder() {
    const { names, marks: known } = await request("contents");
    setNames(names);
    setKnown(known);
    this.version = ""; // a row that was not shown may have found its recording
    await this.sync();
  },

  tellOnce(texts = []) {
    for (const text of texts.filter((each) => !this.told.has(each))) {
      this.told.add(text);
      mention(text);
    }
  },

  nameOf: (path) => path,

  /** Asks only once for what was asked for lately. */
  cached(name, values) {
    const key = JSON.stringify([name, values]);
    const answer = this.cache.get(key) ?? request(name, values);
    this.cache.delete(key);
    this.cache.set(key, answer);
    answer.catch(() => this.cache.delete(key));
    if (this.cache.size > KEPT_ANSWERS) this.cache.delete(this.cache.keys().next().value);
    return answer;
  },

  file: async (path) => (await request("file", { path })).file,

  async look(path, { kind, size, rate }, view) {
    const clipsOf = async (part) => (await this.cached("look", { path, ...part })).clips;
    const hasBand = kind === "sound" && extent(view, BAND) < rate / 2;
    if (kind !== "image")
      return clipsOf(pick(view, ["start", "end", ...(hasBand ? ["low", "high"] : [])]));
    const whole = await clipsOf({ xmin: 0, ymin: 0, xmax: size[0], ymax: size[1] });
    const needsDetail = Math.max(...size) > 2000 && extent(view, X) < size[0] / 1.5;
    return needsDetail ? [...whole, ...(await clipsOf(view))] : whole;
  },

  async play(path, time) {
    return (await this.cached("play", { path, time })).clips;
  },

  /** Fetches a question's clip before it is asked. A failure shows when its turn comes. */
  expect({ path, view }) {
    this.file(path)
      .then((file) => this.look(path, file, timeView(file, view)))
      .catch(() => {});
  },

  /** Runs one thing at a time, so that no old state of the file arrives after a new one. */
  inTurn(work) {
    const done = this.turn.then(work);
    this.turn = done.catch(() => {});
    return done;
  },

  change(edit) {
    return this.inTurn(async () => {
      const { before, version } = await request("change", pick(edit, ["remove", "add"]), "POST");
      applyEdit(edit);
      this.version = before === this.version ? version : ""; // or the next poll fetches all
    });
  },

  /** Takes in what other tabs and programs have changed, and how the search stands. */
  sync() {
    return this.inTurn(async () => {
      const answer = await request("state", { version: this.version });
      const { version, axes, round, marks: own, dropped, notes } = answer;
      if (axes !== data.axes) return location.reload();
      const earlier = this.round;
      Object.assign(this, { version, round });
      if (own) this.adopt(own, dropped, notes);
      if (earlier.status === "running" && round.status !== "running") this.tellOfRound();
    });
  },

  adopt(own, dropped, notes) {
    setOwn(own);
    const { selected, step } = state;
    if (selected && !selected.key && !selected.isKnown)
      state.selected = marks.own.get(placeOf(selected)) ?? null;
    this.tellOnce(notes.slice(0, 3));
    if (dropped.length) this.offerBack(dropped);
    if (step === steps.finish) loadCounts(); // what is exported must hold these marks
    if (step) refresh();
  },

  /** An offer that is still open grows by these marks. */
  offerBack(dropped) {
    const add = [...(this.offer?.notice.isConnected ? this.offer.add : []), ...dropped];
    this.offer?.notice.remove();
    const text = `Another program has removed or changed ${plural(add.length, "row")} of the label file.`;
    const action = { name: "Put back", run: () => keep({ remove: [], add }) };
    this.offer = { add, notice: notify(text, { action }) };
  },

  async poll() {
    for (;;) {
      const wait = POLL_MILLISECONDS[this.round.status] ?? POLL_MILLISECONDS.other;
      await new Promise((resolve) => setTimeout(resolve, wait));
      this.problem = await this.sync().then(
        () => "",
        (error) => error.message,
      );
      this.draw();
    }
  },

  async findMore() {
    await request("find_more", {}, "POST");
    this.round = { ...this.round, status: "running", stage: "Learning", percent: null };
    this.draw();
  },

  /** New questions must not take the place of the one that is about to be answered. */
  async tellOfRound() {
    const { status, messages } = this.round;
    const text = messages.slice(-4).join("\n");
    if (status === "failed") notify(text, { isError: true });
    if (status !== "done") return;
    if (text) mention(text);
    await this.loadFolder();
    if (state.step === steps.check && !asking.current) return enter("check");
    if (state.step !== steps.check) await this.loadQuestions();
    notify("The search is done.", {
      action: { name: "Check what it found", step: "check" },
    });
    refresh();
  },

  /** The questions that have been answered in this round stay in the list. */
  async loadQuestions() {
    const { number } = this.round;
    const found = await request("questions");
    const answered =
      number === this.askedRound ? asking.questions.filter((each) => answersTo(each).length) : [];
    setQuestions({ ...found, questions: [...answered, ...found.questions] });
    this.askedRound = number;
  },

  async configure(settings) {
    await request("configure", settings, "POST");
    location.reload();
  },

  draw() {
    const { status, stage, percent: done } = this.round;
    const open = asking.questions.filter(isOpen).length;
    $("to-check").textContent = open || "";
    $("find-more").hidden = status === "running";
    $("search").hidden = status !== "running";
    $("search-stage").textContent = stage;
    if (done === null || done === undefined) $("search-progress").removeAttribute("value");
    else $("search-progress").value = done;
    $("saved").textContent = this.problem ? "Cannot save" : state.saving ? "Saving" : "All saved";
    $("saved").title = this.problem || data.labelFile;
    $("saved").className = this.problem ? "lost" : "faint";
    $("problem").textContent = this.problem;
  },
};

$("find-more").onclick = () => store.findMore();
$("cancel").onclick = () => request("cancel", {}, "POST");
onbeforeunload = (event) => {
  if (state.saving) event.preventDefault();
};
