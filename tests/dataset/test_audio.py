"""The transforms of sound, against SciPy, plain loops and what each is for."""

import numpy as np
import pytest
import scipy.fft
import scipy.signal
from numpy.testing import assert_allclose

from msjax.dataset import audio

RATE = 16000
NOISE = np.random.default_rng(0).uniform(-0.5, 0.5, (2, 2000))


def tone(hertz, rate=RATE, seconds=0.5):
    return 0.1 * np.sin(2 * np.pi * hertz * np.arange(int(rate * seconds)) / rate)


def peak(x, rate=RATE):
    return abs(np.fft.rfft(x)).argmax() * rate / len(x)


@pytest.mark.parametrize(
    ("transform", "gains"),
    [
        (audio.LowpassBiquad(RATE, 1000), {20: 1, 1000: 0.707, 7000: 0}),
        (audio.HighpassBiquad(RATE, 1000), {20: 0, 1000: 0.707, 7000: 1}),
        (audio.AllpassBiquad(RATE, 1000), {20: 1, 1000: 1, 7000: 1}),
        (audio.BandpassBiquad(RATE, 1000), {1000: 1, 7900: 0}),
        (audio.BandpassBiquad(RATE, 1000, 0.5, True), {1000: 0.5}),
        (audio.BandrejectBiquad(RATE, 1000), {20: 1, 1000: 0}),
        (audio.BandBiquad(RATE, 1000), {1000: 1}),
        (audio.EqualizerBiquad(RATE, 1000, 6.0206), {1000: 2, 7900: 1}),
        (audio.BassBiquad(RATE, 6.0206, 500), {20: 2, 500: 2**0.5, 7000: 1}),
        (audio.TrebleBiquad(RATE, -6.0206), {20: 1, 7900: 0.5}),
        (audio.Filtfilt([2, 0], [1, 1]), {4000: 0.5}),
        (audio.Gain(-6.0206), {100: 0.5}),
        (audio.Vol(4, audio.GainType.POWER), {100: 2}),
    ],
)
def test_gains(transform, gains):
    for hertz, gain in gains.items():
        assert transform(tone(hertz))[4000:].std() / tone(hertz).std() == pytest.approx(gain, abs=0.02)


def test_playback_curves():
    """The standards' values. A second-order filter at 44.1 kHz only comes within half a decibel of RIAA's."""
    for transform, hertz, decibels in [(audio.RiaaBiquad(44100), 100, 13.1), (audio.DeemphBiquad(44100), 10000, -7.6)]:
        x = tone(hertz, 44100)
        assert 20 * np.log10(transform(x)[4410:].std() / x.std()) == pytest.approx(decibels, abs=0.5)


@pytest.mark.parametrize("window", list(audio.WindowType))
def test_spectrogram_and_back(window):
    taper = scipy.signal.get_window(("kaiser", 12) if window == "kaiser" else window.value, 64)
    expected = scipy.signal.ShortTimeFFT(taper, 16, 1, phase_shift=None).stft(NOISE, 0, 126, padding="even")
    pairs = audio.Spectrogram(64, hop_length=16, window=window, power=0)(NOISE)
    assert_allclose(pairs[..., 0] + 1j * pairs[..., 1], expected, atol=1e-9)
    assert_allclose(audio.Spectrogram(64, hop_length=16, window=window)(NOISE), abs(expected) ** 2, atol=1e-9)
    assert_allclose(audio.Magphase(3)(pairs)[0], abs(expected) ** 3, atol=1e-9)
    assert_allclose(audio.InverseSpectrogram(2000, 64, hop_length=16, window=window)(pairs), NOISE, atol=1e-9)


def test_mel_features():
    mels = np.linspace(0, 2595 * np.log10(1 + 8000 / 700), 22)
    corners, hertz = 700 * (10 ** (mels / 2595) - 1), np.linspace(0, 8000, 201)
    bank = np.array([np.interp(hertz, corners[n : n + 3], [0, 1, 0]) for n in range(20)])
    bands = bank @ audio.Spectrogram()(NOISE)
    assert_allclose(audio.MelSpectrogram(n_mels=20)(NOISE), bands, rtol=1e-5)
    cepstrum = scipy.fft.dct(10 * np.log10(bands), axis=-2, norm="ortho")[:, :5]
    assert_allclose(audio.MFCC(n_mfcc=5, melkwargs={"n_mels": 20})(NOISE), cepstrum, atol=1e-4)
    estimate = audio.InverseMelScale(201, 20)(bands)
    assert estimate.min() >= 0
    assert_allclose(bank @ estimate, bands, atol=0.05)
    slaney = audio.melscale_fbanks(8001, 0, 8000, 10, RATE, audio.NormType.SLANEY, audio.MelType.SLANEY)
    assert_allclose(slaney.sum(0), 1, rtol=1e-3)


@pytest.mark.parametrize("method", list(audio.ResampleMethod))
@pytest.mark.parametrize("rate", [8000, 22050, 15999])
def test_resample(method, rate):
    result = audio.Resample(RATE, rate, method)(tone(440, seconds=1))
    assert_allclose(result[50:-50], tone(440, rate, 1)[50:-50], atol=5e-4)


def test_pitch_and_tempo():
    assert peak(audio.PitchShift(RATE, 7)(tone(400))) == pytest.approx(600, abs=3)
    faster = audio.InverseSpectrogram()(audio.TimeStretch(fixed_rate=2)(audio.Spectrogram(power=0)(tone(400))))
    assert (len(faster), peak(faster)) == (4000, 400)
    assert_allclose(audio.DetectPitchFrequency(RATE)(tone(200))[:30], 200)
    assert_allclose(audio.SpectralCentroid(RATE)(tone(2000))[0, 2:-2], 2000, rtol=1e-3)
    power = audio.Spectrogram()(tone(400))
    rebuilt = audio.Spectrogram()(audio.GriffinLim(rand_init=False)(power))
    assert abs(rebuilt - power).sum() < 0.1 * power.sum()


def test_delay_effects_echo_a_click():
    click = np.eye(1, 7)
    assert_allclose(audio.Phaser(1000, 1, 1, 1, 0.5)(click), [0.5 ** np.arange(7)])
    assert_allclose(audio.Flanger(1000, 2, 0, 50, 100)(click), [[0.5, 0, 0.25, 0, 0, 0.125, 0]])
    assert_allclose(audio.Overdrive(100, 0)(click / 2)[0, :2], [0.75, -0.0025])


def test_levels():
    assert audio.MuLawEncoding()(np.array([-1, 0, 1])).tolist() == [0, 128, 255]
    assert_allclose(audio.MuLawDecoding()(audio.MuLawEncoding()(NOISE)), NOISE, atol=0.012)
    assert_allclose(audio.AmplitudeToDB(top_db=25)(np.array([[100, 1, 1e-4]])), [[20, 0, -5]])
    assert_allclose(audio.DBToAmplitude(2, 0.5)(np.array([20])), [20])
    assert_allclose(audio.Fade(3, 2)(np.ones(6)), [0, 0.5, 1, 1, 1, 0])
    assert_allclose(audio.DCShift(0.5)(np.array([0, 0.7])), [0.5, 1])
    steps = audio.Dither()(NOISE) * 2**15
    assert (steps == steps.round()).all()
    assert_allclose(steps / 2**15, NOISE, atol=1e-4)


def test_features():
    table = NOISE[:, :60].reshape(2, 10, 6).copy()
    assert_allclose(
        audio.ComputeDeltas()(table), scipy.signal.savgol_filter(table, 5, 1, 1, mode="nearest"), atol=1e-12
    )
    expected = [table[:, t] - table[:, max(t - 4, 0) : max(t + 1, 3)].mean(1) for t in range(10)]
    assert_allclose(audio.SlidingWindowCmn(4, 3)(table), np.stack(expected, 1), atol=1e-12)
    assert np.flatnonzero((audio.FrequencyMasking(False, 2, 3)(table) == 0).all((0, 2))).tolist() == [3, 4]
    assert {(audio.TimeMasking(True, 2)(table)[0, 0] == 0).sum() for _ in range(100)} == {0, 1, 2}
    assert table.all()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: audio.Spectrogram(8, 9), ValueError, "win_length"),
        (lambda: audio.Spectrogram(center=False)(np.ones(9)), RuntimeError, "9 samples"),
        (lambda: audio.MelScale()(np.ones((5, 5))), RuntimeError, "5 frequencies"),
        (lambda: audio.Angle()(np.ones(3)), RuntimeError, "shape"),
        (lambda: audio.Gain()(np.array(["a"])), RuntimeError, "numbers"),
        (lambda: audio.Resample(1, 2**24)(np.ones(999)), RuntimeError, "limit"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize(
    ("rate", "onset", "seed", "options", "cut"),
    [
        (16000, 1.5, 0, {}, 22400),
        (8000, 2.2, 1, {"pre_trigger_time": 0.2, "trigger_level": 5.0}, 14800),
        (44100, 0.8, 2, {"pre_trigger_time": 0.2, "trigger_level": 5.0}, 22050),
        (16000, 9, 3, {}, 46400),
    ],
)
def test_vad_cuts_where_sox_does(rate, onset, seed, options, cut):
    """The last has no voice, and its cut is MindSpore 2.10's. SoX leaves nothing of it."""
    time = np.arange(4 * rate) / rate
    voice = sum(np.sin(2 * np.pi * 200 * k * time) / k for k in range(1, 15)) * 0.1
    x = (np.random.default_rng(seed).normal(0, 0.002, time.size) + (time > onset) * voice).astype(np.float32)
    np.testing.assert_array_equal(audio.Vad(rate, **options)(x), x[cut:])
    assert audio.Vad(rate, **options)(np.stack([0 * x, x])).shape == (2, len(x) - cut)
