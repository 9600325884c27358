"""A video file as a source of frames."""

from collections.abc import Iterator
from functools import partial

from av.video.frame import VideoFrame

from mecore.io.clip import Clip
from mecore.io.containers import UNREADABLE, VideoFile
from mecore.io.decoding import Decoder
from mecore.io.display import Display
from mecore.io.grey import Frames, to_grey
from mecore.io.source import Damage, Frame, FrameSource
from mecore.io.timeline import Slot, Timeline


class VideoSource(FrameSource):
    """Decodes from the start of the file, since seeking does not tell a frame's number."""

    def __init__(self, clip: Clip, n_threads: int) -> None:
        super().__init__(clip)
        self._n_threads = n_threads
        self._file = VideoFile(clip.source)
        try:
            self._timeline = Timeline(self._file)
        except ValueError:
            self.close()
            raise
        self.fps = clip.fps or self._timeline.fps
        self._period = 1 / (self.fps or 1)

    def close(self) -> None:
        """Release the file."""
        self._file.close()

    def __iter__(self) -> Iterator[Frame]:
        clip = self.clip
        decoder = Decoder(self._file, self._timeline, self._n_threads)
        previous = Slot(0, -self._period)
        display = None
        n_damages_passed = 0
        for slot, picture in decoder:
            slot = self._timed(slot)
            display = display or Display(self._file.stream, picture)
            if slot.number > previous.number + 1:
                self._note_damage(previous, slot.number - 1, slot.seconds)
            if clip.holds(slot.number):
                seconds = slot.seconds if self.fps else None
                frame = Frame(slot.number, seconds, partial(self._grey, display, picture))
                frame.follows_damage = len(self.damage) > n_damages_passed
                n_damages_passed = len(self.damage)
                yield frame
            if clip.offset is not None and slot.number >= clip.offset:
                return
            previous = slot
        if previous.number == 0:
            raise ValueError(f"no frame is whole; {UNREADABLE}")
        self._note_end(previous, self._timed(decoder.last_slot))

    def times(self) -> Iterator[tuple[int, float]]:
        """From the time stamps. Frames that were lost between two others are spaced evenly."""
        previous = Slot(0, -self._period)
        for _ in self._timeline:
            while self._timeline.slots:
                slot = self._timed(self._timeline.slots.popleft())
                step = (slot.seconds - previous.seconds) / (slot.number - previous.number)
                for number in range(previous.number + 1, slot.number + 1):
                    yield number, slot.seconds - (slot.number - number) * step
                previous = slot
        if self._timeline.is_cut_short:
            self._note_end(previous, previous)

    def _timed(self, slot: Slot) -> Slot:
        """A rate that the user states replaces the time stamps."""
        if self.clip.fps:
            return Slot(slot.number, (slot.number - 1) / self.clip.fps)
        return slot

    def _grey(self, display: Display, picture: VideoFrame) -> Frames:
        grey = display.grey(picture)
        if self.clip.value_range is None:
            return grey
        return to_grey(grey[None], self.clip.value_range)[0]

    def _note_end(self, last_sound: Slot, last: Slot) -> None:
        """Note the frames after the last sound one, if the file has or should have any."""
        timeline = self._timeline
        if timeline.is_cut_short:
            stated_number = round(timeline.stated_seconds() / timeline.period)
            n_missing = max(1, stated_number - last.number)
            end = last.seconds + (1 + n_missing) * self._period
            self._note_damage(last_sound, last.number + n_missing, end, is_missing_end=True)
        elif last.number > last_sound.number:
            end = last.seconds + self._period
            self._note_damage(last_sound, last.number, end, is_missing_end=True)

    def _note_damage(
        self, before: Slot, last: int, end: float, is_missing_end: bool = False
    ) -> None:
        start = min(before.seconds + self._period, end)
        damage = Damage(before.number + 1, last, start, end, is_missing_end)
        if damage.touches(self.clip):
            self.damage.append(damage)
