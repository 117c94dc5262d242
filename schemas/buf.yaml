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
breaking:
  use:
    - FILE
