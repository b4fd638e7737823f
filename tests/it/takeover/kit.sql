-- Tables in the manner of the provider's kit, after some years with a customer. The rows are invented.
SET SESSION sql_mode = '';

CREATE TABLE saved_xml (
  id INT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  ut TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP
) DEFAULT CHARSET=utf8;

CREATE TABLE participant (
  id INT(5) NOT NULL AUTO_INCREMENT PRIMARY KEY COMMENT 'The provider''s id',
  name VARCHAR(20) COLLATE utf8_unicode_ci NOT NULL,
  gender ENUM('undefined', 'male', 'female') NOT NULL,
  type ENUM('team', 'athlete', 'it''s, odd') DEFAULT 'team' COMMENT 'ENUM, DEFAULT ''x'' \\ NOT NULL',
  countryFK INT UNSIGNED NOT NULL DEFAULT 652,
  enetID INT UNSIGNED NOT NULL,
  enetSportID VARCHAR(2) CHARACTER SET latin1,
  slug VARCHAR(10) NOT NULL DEFAULT 'mine',
  n INT UNSIGNED NOT NULL DEFAULT 0,
  ut TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP,
  del ENUM('no', 'yes') NOT NULL DEFAULT 'no',
  KEY by_name (name, type, slug) COMMENT 'For search'
) DEFAULT CHARSET=utf8 ROW_FORMAT=COMPACT;

-- It lacks the provider's later columns, such as `locked` and `enetID`.
CREATE TABLE tournament_stage (
  id INT UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY,
  name VARCHAR(50) CHARACTER SET latin1 NOT NULL DEFAULT '',
  startdate DATETIME DEFAULT '0000-00-00 00:00:00',
  enddate DATETIME NOT NULL,
  n INT UNSIGNED NOT NULL DEFAULT 0,
  ut TIMESTAMP NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP,
  del ENUM('no', 'yes') NOT NULL DEFAULT 'no'
) DEFAULT CHARSET=utf8;

CREATE TABLE event_incident_type (
  id INT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  name VARCHAR(100) NOT NULL DEFAULT '',
  subtype1 VARCHAR(100) NOT NULL DEFAULT '',
  n INT UNSIGNED NOT NULL DEFAULT 0,
  ut TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP,
  del ENUM('no', 'yes') NOT NULL DEFAULT 'no',
  UNIQUE KEY name_and_subtype (name, subtype1)
) DEFAULT CHARSET=utf8;

CREATE TABLE stats_odds (
  id INT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  name VARCHAR(255) NOT NULL DEFAULT 'no name',
  n INT UNSIGNED NOT NULL DEFAULT 0,
  ut TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP,
  del ENUM('no', 'yes') NOT NULL DEFAULT 'no',
  KEY (name)
) DEFAULT CHARSET=utf8;

CREATE TABLE Members (id INT PRIMARY KEY, name VARCHAR(20), n INT, ut DATETIME, del VARCHAR(3));

INSERT INTO participant (id, name, gender, slug, n, ut)
VALUES (1, 'Åby BK', 'male', 'aby', 1, '2019-01-02 03:04:05');
INSERT INTO tournament_stage (id, name, n, ut) VALUES (1, 'Série Ø', 1, '2019-01-02 03:04:05');
INSERT INTO event_incident_type (id, name, n, ut) VALUES (1, 'Goal', 1, '2019-01-02 03:04:05');
