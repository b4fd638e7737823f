//! A match's own row, and the records that hang on it alike in every sport.

use std::fmt::Display;

use jiff::civil::DateTime;

use super::record::{Field, Record, Update, feed_time};
use super::reference::{COUNTRY, Kind, NOT_STARTED};

/// Above the ids that derive from a club's.
const FIRST_ID: u64 = 400_000;
/// The ids set aside for each match's records: about three times what it has.
const IDS_PER_MATCH: u64 = 400;
/// The provider's `object_type` of an event.
const EVENT_OBJECT: u64 = 5;

pub struct Event {
    pub id: u64,
    record: Record,
    last_id: u64,
    incidents: u64,
}

impl Event {
    pub fn announce(update: &mut Update, id: u64, name: &str, stage: u64, start: DateTime) -> Self {
        let record = update.create(
            "event",
            id,
            &[
                ("name", &name),
                ("tournament_stageFK", &stage),
                ("startdate", &feed_time(start)),
                ("status_type", &NOT_STARTED.code),
                ("status_descFK", &NOT_STARTED.id),
            ],
        );
        Self { id, record, last_id: FIRST_ID + id * IDS_PER_MATCH, incidents: 0 }
    }

    pub fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub fn create(
        &mut self,
        update: &mut Update,
        element: &'static str,
        fields: &[Field],
    ) -> Record {
        update.create(element, self.next_id(), fields)
    }

    pub fn set_status(&mut self, update: &mut Update, status: Kind) {
        update.change(
            &mut self.record,
            &[("status_type", &status.code), ("status_descFK", &status.id)],
        );
    }

    /// Records the present time under `name`.
    pub fn instant(&mut self, update: &mut Update, name: &str) {
        let now = update.time().to_owned();
        self.property(update, name, &now);
    }

    pub fn property(&mut self, update: &mut Update, name: &str, value: &dyn Display) {
        self.property_of(update, ("event", self.id), "metadata", name, value);
    }

    pub fn property_of(
        &mut self,
        update: &mut Update,
        (object, id): (&str, u64),
        kind: &str,
        name: &str,
        value: &dyn Display,
    ) {
        self.create(
            update,
            "property",
            &[
                ("object", &object),
                ("objectFK", &id),
                ("type", &kind),
                ("name", &name),
                ("value", value),
            ],
        );
    }

    pub fn set_venue(&mut self, update: &mut Update, name: &str, country: u64) {
        let venue = self.create(update, "venue", &[("name", &name), ("countryFK", &country)]).id;
        let event = self.id;
        self.create(
            update,
            "venue_object",
            &[
                ("object_typeFK", &EVENT_OBJECT),
                ("objectFK", &event),
                ("venueFK", &venue),
                ("neutral", &"no"),
            ],
        );
        self.property(update, "VenueName", &name);
    }

    pub fn set_referee(&mut self, update: &mut Update, name: &str) {
        let referee = self.next_id();
        create_participant(update, referee, name, "official");
        self.property_of(update, ("event", self.id), "ref:participant", "refereeFK", &referee);
    }

    /// `elapsed` and the added time are minutes in football, and seconds in ice hockey.
    pub fn incident(
        &mut self,
        update: &mut Update,
        side: u64,
        kind: Kind,
        (elapsed, added): (u32, u32),
        player: u64,
    ) -> Record {
        self.incidents += 1;
        let order = self.incidents;
        self.create(
            update,
            "incident",
            &[
                ("event_participantsFK", &side),
                ("incident_typeFK", &kind.id),
                ("incident_code", &kind.code),
                ("elapsed", &elapsed),
                ("elapsed_plus", &added),
                ("sortorder", &order),
                ("ref_participantFK", &player),
            ],
        )
    }
}

pub fn create_participant(update: &mut Update, id: u64, name: &str, kind: &str) {
    update.create(
        "participant",
        id,
        &[("name", &name), ("gender", &"male"), ("type", &kind), ("countryFK", &COUNTRY)],
    );
}

/// Nobody plays twice, so the participant's id serves for the side too.
pub fn create_side(update: &mut Update, event: u64, number: usize, id: u64) {
    update.create(
        "event_participant",
        id,
        &[("number", &number), ("participantFK", &id), ("eventFK", &event)],
    );
}

pub fn create_result(
    update: &mut Update,
    id: u64,
    side: u64,
    kind: Kind,
    value: &dyn Display,
) -> Record {
    update.create(
        "result",
        id,
        &[
            ("event_participantsFK", &side),
            ("result_typeFK", &kind.id),
            ("result_code", &kind.code),
            ("value", value),
        ],
    )
}

/// A person and their place in a line-up, under one id. The role's code is the participant's type.
pub fn create_player(update: &mut Update, id: u64, name: &str, side: u64, role: Kind, shirt: u64) {
    create_participant(update, id, name, role.code);
    let is_placed = role.id <= 4;
    update.create(
        "lineup",
        id,
        &[
            ("event_participantsFK", &side),
            ("participantFK", &id),
            ("lineup_typeFK", &role.id),
            ("shirt_number", &if role.code == "coach" { 0 } else { shirt }),
            ("pos", &if is_placed { shirt } else { 0 }),
        ],
    );
}
