AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: The Countersign control plane, which chains and counter-signs the records of coding agents' jobs.

Parameters:
  SigningKeyArn:
    Type: String
    Default: ""
    AllowedPattern: ^(arn:[a-z-]+:kms:[a-z0-9-]+:[0-9]{12}:key/[a-z0-9-]+)?$
    ConstraintDescription: must be a KMS key's ARN, not an alias
    Description: Empty to sign with the stack's own key, or the ARN that `countersign-admin key rotate` printed.
  RetiredKeys:
    Type: String
    Default: ""
    AllowedPattern: ^([A-Za-z0-9_-]{43}([.][0-9]{10}[.][A-Za-z0-9_-]{86})?(,[A-Za-z0-9_-]{43}([.][0-9]{10}[.][A-Za-z0-9_-]{86})?)*)?$
    ConstraintDescription: must be JWK x values, each with its statement if it has one, with commas between
    Description: The public keys that signed earlier records, and their statements, as `countersign-admin key rotate` printed them.
  RestoredTableName:
    Type: String
    Default: ""
    AllowedPattern: ^([A-Za-z0-9_.-]{3,255})?$
    ConstraintDescription: must be a DynamoDB table's name, not its ARN
    Description: Empty to use the stack's own table, or the name of one that was restored from it.
  Origin:
    Type: String
    Default: countersign
    AllowedPattern: ^[A-Za-z0-9][A-Za-z0-9._:/-]{0,511}$
    Description: The name under which checkpoints are signed. A later change applies only to new orgs.
  OidcIssuer:
    Type: String
    Default: https://token.actions.githubusercontent.com
    AllowedPattern: ^https://[A-Za-z0-9._:/-]+$
    Description: The issuer whose tokens say who a CI job is. Change it for GitHub Enterprise.
  OidcHost:
    Type: String
    Default: ""
    AllowedPattern: ^[A-Za-z0-9.:-]*$
    Description: Empty, or the host name by which CI jobs reach the API through a proxy that hides it.
  AlarmEmail:
    Type: String
    AllowedPattern: ^(none|\S+@\S+)$
    ConstraintDescription: must be an e-mail address, or none if you subscribe to the alarm topic yourself
    Description: The address that gets the alarms, or none if you subscribe to their topic yourself. A failed webhook delivery is lost after 3 days.
  RateLimit:
    Type: Number
    Default: 500
    MinValue: 1
    Description: Requests a second that each route takes.
  BurstLimit:
    Type: Number
    Default: 1000
    MinValue: 1
    Description: Requests that each route takes in a burst.
  # A template can't read the account's quota, and a new account's is too small for any reservation.
  ReserveConcurrency:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Keeps 122 of the account's Lambda concurrency for the webhook, keys and sweep functions, out of a flood's reach. Lambda refuses it unless 222 are unreserved.
  LogRetentionDays:
    Type: Number
    Default: 90
    AllowedValues: [7, 14, 30, 60, 90, 180, 365, 731, 1827, 3653]
    Description: How long logs are kept. Records are kept for good.

Rules:
  RotationKeepsTheOldKey:
    RuleCondition: !Not [!Equals [!Ref SigningKeyArn, ""]]
    Assertions:
      - Assert: !Not [!Equals [!Ref RetiredKeys, ""]]
        AssertDescription: SigningKeyArn needs RetiredKeys, or earlier records stop verifying. Pass both as `countersign-admin key rotate` printed them.

Conditions:
  Rotated: !Not [!Equals [!Ref SigningKeyArn, ""]]
  Restored: !Not [!Equals [!Ref RestoredTableName, ""]]
  Reserving: !Equals [!Ref ReserveConcurrency, "true"]
  HasAlarmEmail: !Not [!Equals [!Ref AlarmEmail, none]]

Globals:
  Function:
    Runtime: provided.al2023
    Architectures: [arm64]
    Handler: bootstrap
    CodeUri: .
    Environment:
      Variables:
        KIWI_VER_KMS_KEY_ID: !If [Rotated, !Ref SigningKeyArn, !GetAtt FirstSigningKey.Arn]
        KIWI_VER_RETIRED_KEYS: !Ref RetiredKeys
        KIWI_VER_ORIGIN: !Ref Origin

Resources:
  # What outlives the stack.

  # A restore makes another table. This one then stays as it was, and no function may use it.
  Table:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      # No WarmThroughput: DynamoDB raises that by itself, and refuses an update that asks for less than the table has.
      BillingMode: PAY_PER_REQUEST
      DeletionProtectionEnabled: true
      PointInTimeRecoverySpecification:
        PointInTimeRecoveryEnabled: true
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
      KeySchema:
        - {AttributeName: pk, KeyType: HASH}
        - {AttributeName: sk, KeyType: RANGE}
      TimeToLiveSpecification:
        AttributeName: expires
        Enabled: true

  # It stays after a rotation, though no function may use it then.
  FirstSigningKey:
    Type: AWS::KMS::Key
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      Description: Countersign record signing key
      KeySpec: ECC_NIST_EDWARDS25519
      KeyUsage: SIGN_VERIFY
      KeyPolicy:
        Version: "2012-10-17"
        Statement:
          - Sid: LetIAMDecide
            Effect: Allow
            Principal:
              AWS: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:root
            Action: kms:*
            Resource: "*"

  # The table holds webhook secrets only under this key.
  WebhookKey:
    Type: AWS::KMS::Key
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      Description: Countersign webhook secrets key
      KeySpec: SYMMETRIC_DEFAULT
      KeyUsage: ENCRYPT_DECRYPT
      EnableKeyRotation: true
      KeyPolicy:
        Version: "2012-10-17"
        Statement:
          - Sid: LetIAMDecide
            Effect: Allow
            Principal:
              AWS: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:root
            Action: kms:*
            Resource: "*"

  # The API and its functions. IAM judges a transaction by the actions in it.

  HttpApi:
    Type: AWS::Serverless::HttpApi
    Properties:
      DefaultRouteSettings:
        ThrottlingRateLimit: !Ref RateLimit
        ThrottlingBurstLimit: !Ref BurstLimit
      # Only this log shows what never reached a function. It has no path, which could hold a pasted token.
      AccessLogSettings:
        DestinationArn: !GetAtt GatewayLogs.Arn
        Format: '{"request_id":"$context.requestId","route":"$context.routeKey","status":$context.status,"ip":"$context.identity.sourceIp"}'

  GatewayLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  ApiFunction:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: makefile
    Properties:
      Description: Takes attestations, serves records and administers orgs.
      MemorySize: 1024
      Timeout: 29
      Role: !GetAtt ApiRole.Arn
      LoggingConfig:
        LogGroup: !Ref ApiLogs
      Environment:
        Variables:
          KIWI_TABLE: !If [Restored, !Ref RestoredTableName, !Ref Table]
          KIWI_WEBHOOK_KMS_KEY_ID: !GetAtt WebhookKey.Arn
          KIWI_OIDC_ISSUER: !Ref OidcIssuer
          KIWI_OIDC_HOST: !Ref OidcHost
      Events:
        Attest:
          Type: HttpApi
          Properties: {ApiId: !Ref HttpApi, Method: POST, Path: "/api/v1/attestations"}
        JobRecord:
          Type: HttpApi
          Properties: {ApiId: !Ref HttpApi, Method: GET, Path: "/api/v1/jobs/{id}/record"}
        Records:
          Type: HttpApi
          Properties: {ApiId: !Ref HttpApi, Method: GET, Path: "/api/v1/records"}
        Jobs:
          Type: HttpApi
          Properties: {ApiId: !Ref HttpApi, Method: GET, Path: "/api/v1/jobs"}
        FindRecords:
          Type: HttpApi
          Properties: {ApiId: !Ref HttpApi, Method: POST, Path: "/api/v1/records/find"}
        RepoNames:
          Type: HttpApi
          Properties: {ApiId: !Ref HttpApi, Method: GET, Path: "/api/v1/repo-names"}
        Changes:
          Type: HttpApi
          Properties: {ApiId: !Ref HttpApi, Method: GET, Path: "/api/v1/changes"}
        Change:
          Type: HttpApi
          Properties: {ApiId: !Ref HttpApi, Method: GET, Path: "/api/v1/changes/{seq}"}
        Bundle:
          Type: HttpApi
          Properties: {ApiId: !Ref HttpApi, Method: GET, Path: "/api/v1/jobs/{id}/bundle"}
        Overview:
          Type: HttpApi
          Properties: {ApiId: !Ref HttpApi, Method: GET, Path: "/api/v1/overview"}
        Checkpoint:
          Type: HttpApi
          Properties: {ApiId: !Ref HttpApi, Method: GET, Path: "/api/v1/checkpoint"}
        Inclusion:
          Type: HttpApi
          Properties: {ApiId: !Ref HttpApi, Method: GET, Path: "/api/v1/inclusion"}
        Consistency:
          Type: HttpApi
          Properties: {ApiId: !Ref HttpApi, Method: GET, Path: "/api/v1/consistency"}
        Hosts:
          Type: HttpApi
          Properties: {ApiId: !Ref HttpApi, Method: GET, Path: "/api/v1/hosts"}
        HostStatus:
          Type: HttpApi
          Properties: {ApiId: !Ref HttpApi, Method: GET, Path: "/api/v1/host-status"}
        WhoAmI:
          Type: HttpApi
          Properties: {ApiId: !Ref HttpApi, Method: GET, Path: "/api/v1/whoami"}
        CreateToken:
          Type: HttpApi
          Properties: {ApiId: !Ref HttpApi, Method: POST, Path: "/api/v1/tokens"}
        ListTokens:
          Type: HttpApi
          Properties: {ApiId: !Ref HttpApi, Method: GET, Path: "/api/v1/tokens"}
        RevokeToken:
          Type: HttpApi
          Properties: {ApiId: !Ref HttpApi, Method: DELETE, Path: "/api/v1/tokens/{id}"}
        CreateInvite:
          Type: HttpApi
          Properties: {ApiId: !Ref HttpApi, Method: POST, Path: "/api/v1/invites"}
        ListInvites:
          Type: HttpApi
          Properties: {ApiId: !Ref HttpApi, Method: GET, Path: "/api/v1/invites"}
        RevokeInvite:
          Type: HttpApi
          Properties: {ApiId: !Ref HttpApi, Method: DELETE, Path: "/api/v1/invites/{id}"}
        EnrolDaemon:
          Type: HttpApi
          Properties: {ApiId: !Ref HttpApi, Method: POST, Path: "/api/v1/daemons"}
        ListDaemons:
          Type: HttpApi
          Properties: {ApiId: !Ref HttpApi, Method: GET, Path: "/api/v1/daemons"}
        RevokeDaemon:
          Type: HttpApi
          Properties: {ApiId: !Ref HttpApi, Method: DELETE, Path: "/api/v1/daemons/{id}"}
        CreateTrustRule:
          Type: HttpApi
          Properties: {ApiId: !Ref HttpApi, Method: POST, Path: "/api/v1/trust-rules"}
        ListTrustRules:
          Type: HttpApi
          Properties: {ApiId: !Ref HttpApi, Method: GET, Path: "/api/v1/trust-rules"}
        RevokeTrustRule:
          Type: HttpApi
          Properties: {ApiId: !Ref HttpApi, Method: DELETE, Path: "/api/v1/trust-rules/{id}"}
        JobToken:
          Type: HttpApi
          Properties: {ApiId: !Ref HttpApi, Method: POST, Path: "/api/v1/identity/token"}
        EnrolJob:
          Type: HttpApi
          Properties: {ApiId: !Ref HttpApi, Method: POST, Path: "/api/v1/identity/host"}
        ReplaceHostKey:
          Type: HttpApi
          Properties: {ApiId: !Ref HttpApi, Method: POST, Path: "/api/v1/host-key"}
        WebhookSecret:
          Type: HttpApi
          Properties: {ApiId: !Ref HttpApi, Method: POST, Path: "/api/v1/webhook-secret"}
        RevokeWebhookSecrets:
          Type: HttpApi
          Properties: {ApiId: !Ref HttpApi, Method: DELETE, Path: "/api/v1/webhook-secret"}
        OpenApi:
          Type: HttpApi
          Properties: {ApiId: !Ref HttpApi, Method: GET, Path: "/openapi.json"}
        OpenApiV1:
          Type: HttpApi
          Properties: {ApiId: !Ref HttpApi, Method: GET, Path: "/api/v1/openapi.json"}
        # The $default route serves the dashboard, and gives a wrong path or method a problem document.
        Unmatched:
          Type: HttpApi
          Properties: {ApiId: !Ref HttpApi}

  ApiRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}
      Policies:
        - PolicyName: api
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action:
                  - dynamodb:BatchGetItem
                  - dynamodb:ConditionCheckItem
                  - dynamodb:DeleteItem
                  - dynamodb:GetItem
                  - dynamodb:PutItem
                  - dynamodb:Query
                Resource: !If [Restored, !Sub "arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${RestoredTableName}", !GetAtt Table.Arn]
              - Effect: Allow
                Action:
                  - kms:GetPublicKey
                  - kms:Sign
                Resource: !If [Rotated, !Ref SigningKeyArn, !GetAtt FirstSigningKey.Arn]
              - Effect: Allow
                Action:
                  - kms:Encrypt
                Resource: !GetAtt WebhookKey.Arn
              - Effect: Allow
                Action:
                  - logs:CreateLogStream
                  - logs:PutLogEvents
                Resource: !GetAtt ApiLogs.Arn

  ApiLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  ApiErrorLines:
    Type: AWS::Logs::MetricFilter
    Properties:
      LogGroupName: !Ref ApiLogs
      FilterPattern: '{ $.level = "ERROR" }'
      MetricTransformations:
        - MetricNamespace: !Sub Countersign/${AWS::StackName}
          MetricName: LoggedErrors
          MetricValue: "1"

  KeysFunction:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: makefile
    Properties:
      Description: Publishes the public keys. It can neither sign nor reach the table.
      MemorySize: 256
      Timeout: 10
      ReservedConcurrentExecutions: !If [Reserving, 20, !Ref "AWS::NoValue"]
      Role: !GetAtt KeysRole.Arn
      LoggingConfig:
        LogGroup: !Ref KeysLogs
      Events:
        KeySet:
          Type: HttpApi
          Properties: {ApiId: !Ref HttpApi, Method: GET, Path: /.well-known/kiwi-signing-keys.json}

  KeysRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}
      Policies:
        - PolicyName: keys
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action:
                  - kms:GetPublicKey
                Resource: !If [Rotated, !Ref SigningKeyArn, !GetAtt FirstSigningKey.Arn]
              - Effect: Allow
                Action:
                  - logs:CreateLogStream
                  - logs:PutLogEvents
                Resource: !GetAtt KeysLogs.Arn

  KeysLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  KeysErrorLines:
    Type: AWS::Logs::MetricFilter
    Properties:
      LogGroupName: !Ref KeysLogs
      FilterPattern: '{ $.level = "ERROR" }'
      MetricTransformations:
        - MetricNamespace: !Sub Countersign/${AWS::StackName}
          MetricName: LoggedErrors
          MetricValue: "1"

  WebhookFunction:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: makefile
    Properties:
      Description: Takes GitHub's merge and review events. No other function can read a webhook secret.
      MemorySize: 1024
      Timeout: 15
      ReservedConcurrentExecutions: !If [Reserving, 100, !Ref "AWS::NoValue"]
      Role: !GetAtt WebhookRole.Arn
      LoggingConfig:
        LogGroup: !Ref WebhookLogs
      Environment:
        Variables:
          KIWI_TABLE: !If [Restored, !Ref RestoredTableName, !Ref Table]
          KIWI_WEBHOOK_KMS_KEY_ID: !GetAtt WebhookKey.Arn
      Events:
        GitHub:
          Type: HttpApi
          Properties: {ApiId: !Ref HttpApi, Method: POST, Path: "/api/v1/webhooks/github/{org}"}

  WebhookRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}
      Policies:
        - PolicyName: webhook
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action:
                  - dynamodb:BatchGetItem
                  - dynamodb:ConditionCheckItem
                  - dynamodb:DeleteItem
                  - dynamodb:GetItem
                  - dynamodb:PutItem
                  - dynamodb:Query
                Resource: !If [Restored, !Sub "arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${RestoredTableName}", !GetAtt Table.Arn]
              - Effect: Allow
                Action:
                  - kms:GetPublicKey
                  - kms:Sign
                Resource: !If [Rotated, !Ref SigningKeyArn, !GetAtt FirstSigningKey.Arn]
              - Effect: Allow
                Action:
                  - kms:Decrypt
                Resource: !GetAtt WebhookKey.Arn
              - Effect: Allow
                Action:
                  - logs:CreateLogStream
                  - logs:PutLogEvents
                Resource: !GetAtt WebhookLogs.Arn

  WebhookLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  WebhookErrorLines:
    Type: AWS::Logs::MetricFilter
    Properties:
      LogGroupName: !Ref WebhookLogs
      FilterPattern: '{ $.level = "ERROR" }'
      MetricTransformations:
        - MetricNamespace: !Sub Countersign/${AWS::StackName}
          MetricName: LoggedErrors
          MetricValue: "1"

  SweepFunction:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: makefile
    Properties:
      Description: Seals the attestations and merges that were accepted and left waiting.
      MemorySize: 512
      Timeout: 55
      ReservedConcurrentExecutions: !If [Reserving, 2, !Ref "AWS::NoValue"]
      # The next run is a minute away. Retries, and runs that were held back, would only pile up beside it.
      EventInvokeConfig:
        MaximumRetryAttempts: 0
        MaximumEventAgeInSeconds: 60
      Role: !GetAtt SweepRole.Arn
      LoggingConfig:
        LogGroup: !Ref SweepLogs
      Environment:
        Variables:
          KIWI_TABLE: !If [Restored, !Ref RestoredTableName, !Ref Table]
      Events:
        EveryMinute:
          Type: Schedule
          Properties:
            Schedule: rate(1 minute)

  SweepRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}
      Policies:
        - PolicyName: sweep
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action:
                  - dynamodb:BatchGetItem
                  - dynamodb:ConditionCheckItem
                  - dynamodb:DeleteItem
                  - dynamodb:GetItem
                  - dynamodb:PutItem
                  - dynamodb:Query
                Resource: !If [Restored, !Sub "arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${RestoredTableName}", !GetAtt Table.Arn]
              - Effect: Allow
                Action:
                  - kms:GetPublicKey
                  - kms:Sign
                Resource: !If [Rotated, !Ref SigningKeyArn, !GetAtt FirstSigningKey.Arn]
              - Effect: Allow
                Action:
                  - logs:CreateLogStream
                  - logs:PutLogEvents
                Resource: !GetAtt SweepLogs.Arn

  SweepLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  SweepErrorLines:
    Type: AWS::Logs::MetricFilter
    Properties:
      LogGroupName: !Ref SweepLogs
      FilterPattern: '{ $.level = "ERROR" }'
      MetricTransformations:
        - MetricNamespace: !Sub Countersign/${AWS::StackName}
          MetricName: LoggedErrors
          MetricValue: "1"

  # Alarms. Each run of the sweep logs one line that says how the inbox stands.

  SweepRuns:
    Type: AWS::Logs::MetricFilter
    Properties:
      LogGroupName: !Ref SweepLogs
      FilterPattern: '{ $.msg = "sweep" }'
      MetricTransformations:
        - MetricNamespace: !Sub Countersign/${AWS::StackName}
          MetricName: SweepRuns
          MetricValue: "1"

  OldestPending:
    Type: AWS::Logs::MetricFilter
    Properties:
      LogGroupName: !Ref SweepLogs
      FilterPattern: '{ $.msg = "sweep" }'
      MetricTransformations:
        - MetricNamespace: !Sub Countersign/${AWS::StackName}
          MetricName: OldestPendingSeconds
          MetricValue: $.oldest_pending_seconds

  SetAside:
    Type: AWS::Logs::MetricFilter
    Properties:
      LogGroupName: !Ref SweepLogs
      FilterPattern: '{ $.msg = "sweep" }'
      MetricTransformations:
        - MetricNamespace: !Sub Countersign/${AWS::StackName}
          MetricName: SetAside
          MetricValue: $.set_aside

  # Anyone can get a 503 from the webhook by naming an org with no secret, so that one raises no alarm.
  ServerErrors:
    Type: AWS::Logs::MetricFilter
    Properties:
      LogGroupName: !Ref GatewayLogs
      FilterPattern: '{ $.status >= 500 && ($.status != 503 || $.route != "POST /api/v1/webhooks/*") }'
      MetricTransformations:
        - MetricNamespace: !Sub Countersign/${AWS::StackName}
          MetricName: ServerErrors
          MetricValue: "1"

  Throttled:
    Type: AWS::Logs::MetricFilter
    Properties:
      LogGroupName: !Ref GatewayLogs
      FilterPattern: '{ $.status = 429 }'
      MetricTransformations:
        - MetricNamespace: !Sub Countersign/${AWS::StackName}
          MetricName: Throttled
          MetricValue: "1"

  DeliveriesFailed:
    Type: AWS::Logs::MetricFilter
    Properties:
      LogGroupName: !Ref WebhookLogs
      FilterPattern: '{ $.level = "ERROR" && $.msg = "request" }'
      MetricTransformations:
        - MetricNamespace: !Sub Countersign/${AWS::StackName}
          MetricName: LostDeliveries
          MetricValue: "1"

  DeliveriesUnanswered:
    Type: AWS::Logs::MetricFilter
    Properties:
      LogGroupName: !Ref GatewayLogs
      FilterPattern: '{ $.route = "POST /api/v1/webhooks/*" && ($.status = 429 || ($.status >= 500 && $.status != 503)) }'
      MetricTransformations:
        - MetricNamespace: !Sub Countersign/${AWS::StackName}
          MetricName: LostDeliveries
          MetricValue: "1"

  AlarmTopic:
    Type: AWS::SNS::Topic

  AlarmSubscription:
    Type: AWS::SNS::Subscription
    Condition: HasAlarmEmail
    Properties:
      TopicArn: !Ref AlarmTopic
      Protocol: email
      Endpoint: !Ref AlarmEmail

  ErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A function logged an error. Search the stack's log groups for lines of level ERROR.
      Namespace: !Sub Countersign/${AWS::StackName}
      MetricName: LoggedErrors
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  ServerErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The API answered 5xx. With no error logged, a function crashed, timed out or was throttled.
      Namespace: !Sub Countersign/${AWS::StackName}
      MetricName: ServerErrors
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  FloodAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A route is past its rate limit, for every org. The gateway's log has the route and the callers' addresses.
      Namespace: !Sub Countersign/${AWS::StackName}
      MetricName: Throttled
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  WebhookFailedAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A delivery from GitHub failed, and GitHub never retries. Its merge is lost unless the org's admin redelivers it within 3 days. The webhook's log names the org and the delivery.
      Namespace: !Sub Countersign/${AWS::StackName}
      MetricName: LostDeliveries
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  WebhookThrottledAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Lambda refused a delivery from GitHub, which never retries. Each org's admin must redeliver the failed ones within 3 days.
      Namespace: AWS/Lambda
      MetricName: Throttles
      Dimensions:
        - {Name: FunctionName, Value: !Ref WebhookFunction}
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  SweepCrashAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A run of the sweep failed or timed out. Read its log.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions:
        - {Name: FunctionName, Value: !Ref SweepFunction}
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  InboxNotDrainingAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: An accepted attestation has waited over five minutes to be sealed. Check the signing key and the sweep's log.
      Namespace: !Sub Countersign/${AWS::StackName}
      MetricName: OldestPendingSeconds
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 300
      TreatMissingData: ignore
      AlarmActions: [!Ref AlarmTopic]

  SetAsideAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: An accepted attestation can't be sealed and was set aside. The error logged for it names the record, which its host must send again.
      Namespace: !Sub Countersign/${AWS::StackName}
      MetricName: SetAside
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: ignore
      AlarmActions: [!Ref AlarmTopic]

  SweepNotRunningAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The sweep has not reported for ten minutes. Check its schedule and its log.
      Namespace: !Sub Countersign/${AWS::StackName}
      MetricName: SweepRuns
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 2
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      AlarmActions: [!Ref AlarmTopic]

Outputs:
  ApiUrl:
    Description: KIWI_API_URL, for hosts and clients.
    Value: !Sub https://${HttpApi}.execute-api.${AWS::Region}.${AWS::URLSuffix}
  TableName:
    Description: The table that holds every org's records.
    Value: !If [Restored, !Ref RestoredTableName, !Ref Table]
  AdminEnvironment:
    Description: The settings for countersign-admin, as a shell command.
    Value: !Sub
      - export AWS_REGION=${AWS::Region} KIWI_API_URL=https://${HttpApi}.execute-api.${AWS::Region}.${AWS::URLSuffix} KIWI_TABLE=${InUse} KIWI_VER_KMS_KEY_ID=${Key} KIWI_VER_RETIRED_KEYS=${RetiredKeys} KIWI_VER_ORIGIN=${Origin}
      - Key: !If [Rotated, !Ref SigningKeyArn, !GetAtt FirstSigningKey.Arn]
        InUse: !If [Restored, !Ref RestoredTableName, !Ref Table]
  AlarmTopicArn:
    Description: The SNS topic that every alarm notifies.
    Value: !Ref AlarmTopic
