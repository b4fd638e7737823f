//! The triggers: their names, their bodies, and how one takes over from another.
//!
//! SQLite replaces a trigger within a transaction. MySQL cannot, so the new trigger is created
//! first, to fire before the old one, and both exist until the old one is dropped. Each trigger
//! acts only if a session variable is not above its own generation, and the new trigger raises the
//! variable to its generation. So a write in between is recorded exactly once, even after a kill.

use super::BackedUpTable;
use super::source::{self, Source};
use super::table::{digest, is_set_on_update};
use crate::db::Engine;
use crate::db::dialect::{list, name};
use crate::db::live_schema::BACKUP_ONLY;

const WITH_HISTORY: &str = "feedkeeper_history_";
/// What is left of a name's 64 characters after the prefix, the event and the generation.
const MAX_TABLE_CHARACTERS: usize = 27;
/// Enough of a digest to tell apart the tables of one database.
const TAG_DIGITS: usize = 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Event {
    /// Exists only while rows are being copied. If an update reaches a row before the copy does,
    /// this trigger saves the old version to history.
    Seed,
    Insert,
    Update,
    Delete,
}

/// One of our triggers, as its name describes it.
#[derive(Debug)]
pub struct OwnTrigger<'a> {
    pub name: &'a str,
    pub event: Event,
    pub generation: i64,
}

impl Event {
    pub const ALL: [Self; 4] = [Self::Seed, Self::Insert, Self::Update, Self::Delete];

    fn word(self) -> &'static str {
        match self {
            Self::Seed => "seed",
            Self::Insert => "insert",
            Self::Update => "update",
            Self::Delete => "delete",
        }
    }
}

impl OwnTrigger<'_> {
    pub fn among(triggers: &[String]) -> impl Iterator<Item = OwnTrigger<'_>> {
        triggers.iter().filter_map(|name| {
            let rest = name.strip_prefix(BACKUP_ONLY).or(name.strip_prefix(WITH_HISTORY))?;
            let mut parts = rest.rsplit('_');
            let (generation, word) = (parts.next()?.parse().ok()?, parts.next()?);
            let event = Event::ALL.into_iter().find(|event| event.word() == word)?;
            Some(OwnTrigger { name, event, generation })
        })
    }

    pub fn drop_sql(&self) -> String {
        format!("DROP TRIGGER IF EXISTS {}", name(self.name))
    }
}

impl BackedUpTable {
    /// Whether the triggers are there, and were made for the table as it is now.
    pub fn has_current_triggers(&self) -> bool {
        let lasting = [Event::Insert, Event::Update, Event::Delete];
        self.state.fingerprint == self.fingerprint()
            && lasting.into_iter().all(|it| self.has_trigger(it))
    }

    pub(super) fn has_trigger(&self, event: Event) -> bool {
        self.triggers.contains(&self.trigger_name(event))
    }

    /// The statements that create the current generation's missing triggers.
    pub(super) fn new_triggers(&self) -> Vec<String> {
        let wanted = Event::ALL.into_iter().filter(|it| *it != Event::Seed || self.keeps_history);
        wanted.filter(|event| !self.has_trigger(*event)).map(|it| self.trigger(it)).collect()
    }

    /// The statements that drop the triggers of earlier generations.
    pub(super) fn old_triggers(&self) -> Vec<String> {
        let old =
            OwnTrigger::among(&self.triggers).filter(|it| it.generation < self.state.generation);
        old.map(|trigger| trigger.drop_sql()).collect()
    }

    /// MySQL: the statement that turns our triggers off or on for this session's inserts and
    /// updates.
    pub(super) fn mute(&self, muted: bool) -> String {
        self.mute_events(&[Event::Seed, Event::Insert, Event::Update], muted)
    }

    /// MySQL: the same for deletes.
    pub fn mute_deletes(&self, muted: bool) -> String {
        self.mute_events(&[Event::Delete], muted)
    }

    fn mute_events(&self, events: &[Event], muted: bool) -> String {
        let value = if muted { i64::MAX } else { 0 };
        format!("SET {}", list(events.iter().map(|it| format!("{} = {value}", self.variable(*it)))))
    }

    fn trigger_name(&self, event: Event) -> String {
        let prefix = if self.keeps_history { WITH_HISTORY } else { BACKUP_ONLY };
        let mut table = self.table.name.clone();
        if table.chars().count() > MAX_TABLE_CHARACTERS {
            let start: String = table.chars().take(MAX_TABLE_CHARACTERS - TAG_DIGITS - 1).collect();
            table = format!("{start}_{}", digest(&table, TAG_DIGITS));
        }
        format!("{prefix}{table}_{}_{}", event.word(), self.state.generation)
    }

    fn variable(&self, event: Event) -> String {
        let tag = digest(&self.backup_name(), TAG_DIGITS);
        format!("@feedkeeper_{}_{tag}", event.word())
    }

    fn trigger(&self, event: Event) -> String {
        let when = match event {
            Event::Seed => "BEFORE UPDATE".to_owned(),
            _ => format!("AFTER {}", event.word().to_uppercase()),
        };
        let (label, feed) = (name(&self.trigger_name(event)), self.feed_name());
        let (head, body) = (format!("{label} {when} ON {feed} FOR EACH ROW"), self.body(event));
        match self.engine {
            Engine::MySql => self.mysql_trigger(event, &head, &body),
            Engine::Sqlite => format!("CREATE TRIGGER IF NOT EXISTS {head} BEGIN {body}END"),
        }
    }

    fn mysql_trigger(&self, event: Event, head: &str, body: &str) -> String {
        let (variable, generation) = (self.variable(event), self.state.generation);
        let existing = OwnTrigger::among(&self.triggers).filter(|it| it.event == event);
        let (order, take_over) = match existing.max_by_key(|it| it.generation) {
            Some(old) => (
                format!(" PRECEDES {}", name(old.name)),
                format!("SET {variable} = {generation}; "),
            ),
            None => Default::default(),
        };
        // A dump includes the triggers. In a copy of the database they must not write to this
        // backup.
        let database = self.engine.text(&self.database);
        format!(
            "CREATE TRIGGER {head}{order} \
             IF IFNULL({variable}, 0) <= {generation} AND DATABASE() = {database} \
             THEN {take_over}{body}END IF"
        )
    }

    fn body(&self, event: Event) -> String {
        let (backup, history) = (self.backup_name(), self.history_name());
        let remove = format!("DELETE FROM {backup} WHERE id = OLD.id");
        match event {
            Event::Seed => {
                let is_unknown = format!(
                    "NOT EXISTS (SELECT 1 FROM {history} WHERE id = OLD.id AND history_op <> 'late')"
                );
                self.append_if(
                    &is_unknown,
                    self.append("'insert'", Source::Unmarked.as_sql(), "OLD"),
                )
            }
            Event::Insert => self.record("'insert'", "NEW") + &self.store(),
            Event::Delete => format!("{}{remove}; ", self.record("'delete'", "OLD")),
            // A row whose id changes ends under the old id, and begins under the new.
            Event::Update => {
                let changed = format!("NOT {}", self.rows_equal("NEW", "OLD", &self.columns));
                let versions = match self.engine {
                    Engine::MySql if self.keeps_history => format!(
                        "IF NEW.id <> OLD.id THEN {remove}; {}{}ELSEIF {changed} THEN {}END IF; ",
                        self.record("'delete'", "OLD"),
                        self.record("'insert'", "NEW"),
                        self.record("'update'", "NEW"),
                    ),
                    Engine::MySql => format!("IF NEW.id <> OLD.id THEN {remove}; END IF; "),
                    Engine::Sqlite => format!(
                        "{remove} AND NEW.id <> OLD.id; {}{}",
                        self.record_if("NEW.id <> OLD.id", "'delete'", "OLD"),
                        self.record_if(&changed, "IIF(NEW.id = OLD.id, 'update', 'insert')", "NEW"),
                    ),
                };
                self.unless_unchanged(versions + &self.store())
            }
        }
    }

    /// After an update that changed nothing, MariaDB shows the current time in NEW for a column
    /// with ON UPDATE, although it did not store that time. So the trigger checks the table itself.
    fn unless_unchanged(&self, body: String) -> String {
        let part = |is_automatic: bool| {
            let mut part = self.clone();
            part.columns.retain(|column| is_set_on_update(column) == is_automatic);
            part
        };
        let (times, others) = (part(true), part(false));
        if times.columns.is_empty() {
            return body;
        }
        format!(
            "IF NOT {} OR EXISTS (SELECT 1 FROM {} f WHERE f.id = NEW.id AND {}) THEN {body}END IF; ",
            others.rows_equal("NEW", "OLD", &self.columns),
            self.feed_name(),
            times.rows_equal("NEW", "f", &self.columns)
        )
    }

    fn store(&self) -> String {
        match self.engine {
            // Not from NEW: a customer's trigger may have changed the row since.
            Engine::Sqlite => self.copy_rows("id = NEW.id") + "; ",
            Engine::MySql => {
                let (columns, values) = (self.column_list(""), self.column_list("NEW."));
                let overwrite = self.engine.or_update("id", self.names_but_id());
                format!(
                    "INSERT INTO {} ({columns}) VALUES ({values}){overwrite}; ",
                    self.backup_name()
                )
            }
        }
    }

    fn record(&self, op: &str, row: &str) -> String {
        let (insert, values) = self.append(op, source::in_trigger(self.engine), row);
        if self.keeps_history { format!("{insert} VALUES ({values}); ") } else { String::new() }
    }

    fn record_if(&self, condition: &str, op: &str, row: &str) -> String {
        self.append_if(condition, self.append(op, source::in_trigger(self.engine), row))
    }

    fn append_if(&self, condition: &str, (insert, values): (String, String)) -> String {
        match self.engine {
            _ if !self.keeps_history => String::new(),
            Engine::MySql => format!("IF {condition} THEN {insert} VALUES ({values}); END IF; "),
            Engine::Sqlite => format!("{insert} SELECT {values} WHERE {condition}; "),
        }
    }
}
