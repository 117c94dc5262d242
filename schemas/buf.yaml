version: v2
lint:
  use:
    - BASIC
    - COMMENT_ENUM
    - COMMENT_ENUM_VALUE
    - COMMENT_FIELD
    - COMMENT_MESSAGE
    - COMMENT_ONEOF
  except:
    # Stored data lives in journal/ and is named weft.journal.
    - PACKAGE_DIRECTORY_MATCH
  ignore_only:
    # Hadoop has settled the form of its fields, and what they mean.
    FIELD_NOT_REQUIRED: [hadoop]
    ENUM_FIRST_VALUE_ZERO: [hadoop]
    COMMENT_FIELD: [hadoop]
    COMMENT_ENUM_VALUE: [hadoop]
breaking:
  use:
    - FILE
  ignore_only:
    # These are neither public nor stored. A field is repeated where Hadoop's versions must each be sent a value that they know.
    FIELD_SAME_CARDINALITY: [hadoop/records.proto]
