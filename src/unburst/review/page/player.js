// Playing a stretch of a clip: sound once, and video or pose in a loop. Times are the file's.

const player = {
  clip: null,
  speed: 1,
  run: null, // while it plays: {from, to, began, source}
  audio: null,

  load(clip) {
    this.stop();
    if (clip.video && clip !== this.clip) $("video").src = clip.video;
    this.clip = clip;
  },

  async play(from, to) {
    this.stop();
    const run = (this.run = { from, to });
    const { sound, video } = this.clip;
    $("play-word").textContent = "Stop";
    if (sound) await this.sound(run);
    if (video) {
      this.seek(from);
      $("video").playbackRate = this.speed;
      $("video").play().catch(() => {}); // going on to the next item interrupts it
    }
    run.began = performance.now();
    this.follow(run);
  },

  async sound(run) {
    const { sound, start, pace } = this.clip;
    this.audio ??= new AudioContext();
    const bytes = Uint8Array.from(atob(sound.split(",")[1]), (byte) => byte.charCodeAt(0));
    const buffer = await this.audio.decodeAudioData(bytes.buffer);
    if (run !== this.run) return;
    this.audio.resume();
    run.source = new AudioBufferSourceNode(this.audio, { buffer, playbackRate: this.speed });
    run.source.connect(this.audio.destination);
    run.source.start(0, Math.max(run.from - start, 0) / pace, (run.to - run.from) / pace);
  },

  follow(run) {
    if (run !== this.run) return;
    const { sound, video, start, pace } = this.clip;
    const time = video
      ? start + $("video").currentTime * pace
      : run.from + ((performance.now() - run.began) / 1000) * pace * this.speed;
    const isOver = time >= run.to || (video && $("video").ended);
    if (isOver && sound) {
      run.source = null; // it ends by itself, after the loudspeaker's delay
      this.stop();
      return;
    }
    drawMoment(Math.min(time, run.to));
    requestAnimationFrame(() =>
      isOver && run === this.run ? this.play(run.from, run.to) : this.follow(run),
    );
  },

  /** Shows this moment, standing still. */
  seek(time) {
    const { video, start, pace } = this.clip;
    if (video) $("video").currentTime = Math.max(time - start, 0) / pace;
    drawMoment(time);
  },

  stop() {
    this.run?.source?.stop();
    this.run = null;
    $("video").pause();
    $("play-word").textContent = "Play";
    show("playhead", false);
  },
};
