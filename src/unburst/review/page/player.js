// Playing and scrubbing in a viewer. The store gives clips to play, called reels, and a long
// stretch runs through several. Times are the file's.

const KEPT_REELS = 4;
const playing = { speed: 1, player: null, audio: null }; // only one player runs at a time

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
