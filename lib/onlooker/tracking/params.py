"""The parameters of tracking, linking and counting.

Lengths are in *heads*: the height of that person's face, about an eighth of their body height.
No value therefore depends on the frame size or on the distance to the camera.
"""

from dataclasses import dataclass

from onlooker.core.ages import ADULT_YEARS

# Costs and their limits apply to samples that are this far apart.
REFERENCE_STEP_S = 0.2
# One value each for x, y and log size.
type Axes = tuple[float, float, float]


@dataclass(frozen=True)
class MotionParams:
    """The noise of the Kalman filter, as standard deviations."""

    # Of one detection. Lower values follow jitter; higher values allow identity switches.
    face_noise: Axes = (0.07, 0.07, 0.08)
    body_noise: Axes = (0.26, 0.25, 0.07)
    # Of a tracklet's endpoint, where the person is often partly occluded.
    face_end_noise: Axes = (0.25, 0.2, 0.1)
    body_end_noise: Axes = (0.6, 0.8, 0.16)
    # Of a face's offset from the position that its body implies, and of that offset's drift in 1 s.
    face_offset: Axes = (0.45, 0.35, 0.25)
    face_offset_drift: float = 0.4
    # Of the speed of a new track, per second.
    initial_speed_std: Axes = (4.5, 1.8, 0.25)
    # Of the change of speed in 1 s: in steady motion, and when stopping, starting or turning.
    steady_acceleration_std: Axes = (1.2, 0.5, 0.06)
    manoeuvre_acceleration_std: Axes = (9.0, 3.0, 0.4)
    # The negative log prior probability of a manoeuvre.
    manoeuvre_cost: float = 3.0
    # Of a stationary person's displacement in 1 s.
    stationary_drift_std: Axes = (0.3, 0.15, 0.04)


@dataclass(frozen=True)
class TrackingParams:
    """The parameters that determine a clip's tracklets. They are part of a measurement's key."""

    motion: MotionParams = MotionParams()
    # The minimum scores that start a track. Weaker detections only continue tracks.
    start_body_score: float = 0.35
    start_face_confidence: float = 0.45
    # Costs are negative log-likelihoods. A higher limit gives fewer fragments and more switches.
    max_association_cost: float = 0.9
    # A track ends after this long without a detection. Linking may then continue it.
    track_timeout_s: float = 0.9
    # A box with a higher IoU with an unmatched track covers two people, and starts no track.
    merged_iou: float = 0.4
    # The window over which endpoints are fitted. A longer one is less noisy but misses turns.
    face_fit_s: float = 0.5
    body_fit_s: float = 1.6
    # The longest gap that a link spans in observed time, and across a blackout.
    max_link_gap_s: float = 4.0
    max_blackout_s: float = 10.0
    max_link_cost: float = 9.0
    gap_cost_per_s: float = 1.7
    # Added to a link from a tracklet that leaves the frame, and to one to a tracklet that enters.
    edge_cost: float = 6.0
    # Added to a link with a tracklet of one sample, and in inverse proportion for longer ones.
    short_tracklet_cost: float = 6.5
    # The upper limit of the colour term, and that for a face, whose body may be hidden.
    max_colour_cost: float = 8.0
    max_face_colour_cost: float = 2.0


@dataclass(frozen=True)
class CountingParams:
    """The parameters that turn linked tracklets into rows. Changing them decodes no clip."""

    # A rejected track that is shorter than this is reported as `brief`.
    min_duration_s: float = 0.7
    # Passers-by can cause up to this fraction of apparent motion on a poster.
    min_moving_fraction: float = 0.25
    # A position that is occupied for this long in a day, with no arrival or departure, is static.
    static_object_s: float = 1800.0
    # A reflected face has less contrast than this, and the face that it reflects has more.
    max_reflection_contrast: float = 0.085
    # A masked adult is predicted as a child with a larger standard deviation, and is unknown.
    max_minor_sd_years: float = 7.0
    # A head whose yaw and pitch are both within this angle of the screen is looking.
    max_look_angle_deg: float = 22.5
    # A longer interval without a visible face is not dwell.
    max_dwell_gap_s: float = 3.0
    # Two looks with a shorter gap are one glance.
    max_look_gap_s: float = 0.45

    def is_age_reliable(self, age_years: float, age_sd_years: float) -> bool:
        """Return False for a prediction of a minor that is too uncertain to report."""
        return age_years >= ADULT_YEARS or age_sd_years < self.max_minor_sd_years
