//! What this account may do to a whole schema. Read from SHOW GRANTS, which unlike
//! information_schema includes what comes through MySQL's roles. MariaDB lists a role's grants
//! under the role's name, and they do not count: its triggers run without their creator's roles.

use super::{Connection, DbError};

pub struct Grants(Vec<Grant>);

struct Grant {
    is_revoked: bool,
    privileges: Vec<String>,
    /// A LIKE pattern, or `None` for every schema.
    schema: Option<String>,
}

impl Grants {
    pub async fn read(connection: &mut Connection) -> Result<Self, DbError> {
        let lines = connection.all::<String>("SHOW GRANTS").await?;
        Ok(Self(lines.iter().filter_map(|line| Grant::parse(line)).collect()))
    }

    pub fn allow_everywhere(&self, privilege: &str) -> bool {
        self.0.iter().any(|grant| grant.schema.is_none() && grant.names(privilege))
    }

    pub fn allow(&self, privilege: &str, schema: &str) -> bool {
        let schema: Vec<_> = schema.chars().collect();
        let covers = |pattern: &String| is_like(&Vec::from_iter(pattern.chars()), &schema);
        let applying = self.0.iter().filter(|grant| grant.names(privilege));
        let applying: Vec<_> =
            applying.filter(|it| it.schema.as_ref().is_none_or(covers)).collect();
        !applying.is_empty() && !applying.iter().any(|grant| grant.is_revoked)
    }
}

impl Grant {
    /// `None` for a role, and for a grant on less than a schema.
    fn parse(line: &str) -> Option<Self> {
        let (verb, rest) = line.split_once(' ')?;
        let (privileges, rest) = rest.split_once(" ON ")?;
        let (schema, grantee) = rest.split_once(".* ")?;
        if !grantee.contains('@') && grantee != "TO PUBLIC" {
            return None;
        }
        let schema = match schema {
            "*" => None,
            quoted => Some(quoted.trim_matches('`').replace("``", "`")),
        };
        let privileges = privileges.split(',').map(|it| it.trim().to_owned()).collect();
        Some(Self { is_revoked: verb == "REVOKE", privileges, schema })
    }

    fn names(&self, privilege: &str) -> bool {
        self.privileges.iter().any(|it| it == privilege || it == "ALL PRIVILEGES")
    }
}

fn is_like(pattern: &[char], text: &[char]) -> bool {
    match (pattern, text) {
        (['%', rest @ ..], _) => (0..=text.len()).any(|at| is_like(rest, &text[at..])),
        (['_', rest @ ..], [_, more @ ..]) => is_like(rest, more),
        (['\\', wanted, rest @ ..] | [wanted, rest @ ..], [found, more @ ..]) => {
            wanted.eq_ignore_ascii_case(found) && is_like(rest, more)
        }
        _ => pattern.is_empty() && text.is_empty(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn grants_count_as_the_server_counts_them() {
        let lines = [
            "GRANT SELECT, CREATE VIEW ON *.* TO `feed`@`%`",
            "REVOKE SELECT ON `secret`.* FROM `feed`@`%`",
            "GRANT ALL PRIVILEGES ON `sports\\_%`.* TO `feed`@`%`",
            "GRANT TRIGGER ON `sports`.`event` TO `feed`@`%`",
            "GRANT `writer`@`%` TO `feed`@`%`",
            "GRANT TRIGGER ON `sports`.* TO `role_on_mariadb`",
        ];
        let grants = Grants(lines.into_iter().filter_map(Grant::parse).collect());
        assert!(grants.allow("SELECT", "sports") && grants.allow("ALTER", "sports_backup"));
        assert!(!grants.allow("SELECT", "secret") && !grants.allow("ALTER", "sportsbackup"));
        assert!(!grants.allow("CREATE", "sports") && !grants.allow("TRIGGER", "sports"));
        assert!(!grants.allow_everywhere("SUPER"));
    }
}
