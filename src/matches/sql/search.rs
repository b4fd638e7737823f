//! The conditions of a search. Every word must be in the name of a side, the stage, the
//! competition or the match itself.

use super::Snapshot;
use super::list::{has_participant, is_recent};
use crate::db::dialect::list;
use crate::db::{DbError, Engine};
use crate::matches::spellings;

/// A word that more names have is so common that a walk through the matches soon fills a page.
const MAX_NAMES: usize = 10_000;

/// Alternatives, of which a match must meet one. `is_narrow` says that each has an index.
pub struct Search {
    pub alternatives: Vec<String>,
    pub is_narrow: bool,
}

/// If other conditions leave few matches, those are tested one by one. Otherwise one pass over the
/// names finds the matches of one word.
pub async fn conditions(
    snapshot: &mut Snapshot<'_>,
    text: &str,
    has_few_matches: bool,
) -> Result<Search, DbError> {
    let (engine, language) = (snapshot.connection.engine(), snapshot.language);
    let words = spellings::words(text);
    let words = Vec::from_iter(words.iter().map(|text| Word { text, engine, language }));
    let all_but = |skipped: Option<usize>| {
        let others = words.iter().enumerate().filter(|(at, _)| Some(*at) != skipped);
        String::from_iter(others.map(|(_, word)| format!(" AND {}", word.is_in_match())))
    };
    for (at, word) in words.iter().enumerate().filter(|_| !has_few_matches) {
        let Some(ways) = word.ways_to_matches(snapshot).await? else { continue };
        let alternatives = ways.iter().map(|way| format!("{way}{}", all_but(Some(at))));
        return Ok(Search { alternatives: alternatives.collect(), is_narrow: true });
    }
    Ok(Search { alternatives: vec![format!("1 = 1{}", all_but(None))], is_narrow: false })
}

struct Word<'a> {
    text: &'a str,
    engine: Engine,
    language: Option<i64>,
}

impl Word<'_> {
    /// `None` if the word is too common.
    async fn ways_to_matches(
        &self,
        snapshot: &mut Snapshot<'_>,
    ) -> Result<Option<Vec<String>>, DbError> {
        // No index covers the matches' own names, so only those that changed last are searched.
        let mut ways = vec![format!("{} AND {}", is_recent(), self.is_in("event.name"))];
        for table in ["participant", "tournament_stage", "tournament_template"] {
            let has_word = self.is_in("name");
            let mut selects =
                vec![format!("SELECT id FROM {table} WHERE {has_word} AND del <> 'yes'")];
            selects.extend(self.language.map(|language| {
                format!(
                    "SELECT objectFK FROM language WHERE object = '{table}' \
                     AND language_typeFK = {language} AND {has_word} AND del <> 'yes' \
                     AND (SELECT del FROM {table} o WHERE o.id = objectFK) <> 'yes'"
                )
            }));
            let sql = format!("{} LIMIT {}", selects.join(" UNION ALL "), MAX_NAMES + 1);
            let ids: Vec<i64> = snapshot.connection.all(&sql).await?;
            if ids.len() > MAX_NAMES {
                return Ok(None);
            }
            ways.extend((!ids.is_empty()).then(|| match table {
                "participant" => has_participant(&ids),
                "tournament_stage" => format!("tournament_stageFK IN ({})", list(&ids)),
                _ => {
                    super::list::has_stage(&format!("t.tournament_templateFK IN ({})", list(&ids)))
                }
            }));
        }
        Ok(Some(ways))
    }

    /// The subqueries are scalar, so that no optimizer turns one into a scan of its table.
    fn is_in_match(&self) -> String {
        format!(
            "({} OR (SELECT 1 FROM event_participants e JOIN participant p ON p.id = e.participantFK \
             WHERE e.eventFK = event.id AND e.del <> 'yes' AND {} LIMIT 1) = 1 \
             OR (SELECT 1 FROM tournament_stage s \
             LEFT JOIN tournament t ON t.id = s.tournamentFK AND t.del <> 'yes' \
             LEFT JOIN tournament_template c ON c.id = t.tournament_templateFK \
             WHERE s.id = event.tournament_stageFK AND s.del <> 'yes' AND ({} OR {})) = 1)",
            self.is_in("event.name"),
            self.names("participant", "p"),
            self.names("tournament_stage", "s"),
            self.names("tournament_template", "c"),
        )
    }

    /// Whether the word is in a row's name, or in its translation.
    fn names(&self, table: &str, row: &str) -> String {
        let translated = self.language.map(|language| {
            format!(
                " OR (SELECT 1 FROM language l WHERE l.object = '{table}' AND l.objectFK = {row}.id \
                 AND l.language_typeFK = {language} AND l.del <> 'yes' AND {} LIMIT 1) = 1",
                self.is_in("l.name")
            )
        });
        let own = self.is_in(&format!("{row}.name"));
        format!("{row}.del <> 'yes' AND ({own}{})", translated.unwrap_or_default())
    }

    /// Most names are ASCII, for which LIKE gives the same answer in half the time.
    fn is_in(&self, column: &str) -> String {
        let escaped = self.text.replace('!', "!!").replace('%', "!%").replace('_', "!_");
        let like = self.engine.text(&format!("%{escaped}%"));
        let pattern = self.engine.text(&spellings::pattern(self.text));
        let name = format!("CONVERT({column} USING utf8mb4)");
        self.engine.either(
            format!(
                "IF(LENGTH({name}) = CHAR_LENGTH({column}), \
                 {name} COLLATE utf8mb4_general_ci LIKE {like} ESCAPE '!', \
                 {name} COLLATE utf8mb4_bin REGEXP {pattern})"
            ),
            format!("{column} REGEXP {pattern}"),
        )
    }
}
